import assert from "node:assert/strict";
import { openOffline } from "./browser.js";

const { browser, page, elsewhere } = await openOffline(process.argv[2]);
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
