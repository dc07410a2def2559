import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { chromium } from "playwright-core";

const url = process.argv[2];
const executablePath = execSync("command -v chromium").toString().trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
const page = await browser.newPage();
const elsewhere = [];
await page.route(
  (target) => target.origin !== new URL(url).origin,
  (route) => {
    elsewhere.push(route.request().url());
    return route.abort();
  },
);
await page.goto(url);
const response = page.locator(".graphiql-response");
const run = () => page.locator(".graphiql-execute-button").click();

// The page opens with a subscription to the chain's height.
await run();
await response.getByText('"mainnet"').waitFor();
const height = Number(/"height": (\d+)/.exec(await response.innerText())[1]);
await page.waitForFunction(
  (known) => Number(/"height": (\d+)/.exec(document.querySelector(".graphiql-response").innerText)?.[1]) > known,
  height,
);
await run();

await page.evaluate(() => document.querySelector(".CodeMirror").CodeMirror.setValue("{ accounts(limit: 1) { balance } }"));
await run();
await response.getByText('"balance"').waitFor();
assert.deepEqual(elsewhere, []);
await browser.close();
