import { openOffline } from "./browser.js";

const { browser, page } = await openOffline(process.argv[2]);
const result = page.locator("#result");

// The page opens with a subscription to the chain's height.
await page.locator("#run").click();
await result.getByText('"mainnet"').waitFor();
const height = Number(/"height": (\d+)/.exec(await result.innerText())[1]);
await page.waitForFunction((known) => /"height": (\d+)/.exec(document.querySelector("#result").innerText)?.[1] > known, height);

await page.getByRole("button", { name: "accounts", exact: true }).click();
await result.getByText('"balance"').waitFor();
await page.locator("#query").fill("{ nothing }");
await page.keyboard.press("Control+Enter");
await result.getByText("nothing").waitFor();
await browser.close();
