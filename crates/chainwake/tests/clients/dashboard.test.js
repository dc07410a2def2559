// Arguments: the page, the node, and a vote that is yet to be sent.

import assert from "node:assert/strict";
import { openOffline } from "./browser.js";

const [url, node, vote] = process.argv.slice(2);
const { browser, page, elsewhere } = await openOffline(url, { viewport: { width: 1180, height: 900 } });
const card = page.locator("article", { hasText: "Extend liquidity rewards" });
await card.locator('[data-part="forVotes"]').getByText("150K").waitFor();
assert.equal(await card.locator(".badge").innerText(), "Active");
const width = await card.locator('[data-bar="forVotes"]').evaluate((bar) => parseFloat(bar.style.width));

const body = JSON.stringify({ jsonrpc: "2.0", id: 1, method: "eth_sendTransaction", params: [JSON.parse(vote)] });
await fetch(node, { method: "POST", headers: { "content-type": "application/json" }, body });
await card.locator('[data-part="forVotes"]').getByText("330K").waitFor();
await card.getByText("<img src=x>").waitFor();
assert.ok((await card.locator('[data-bar="forVotes"]').evaluate((bar) => parseFloat(bar.style.width))) > width);

await page.getByRole("button", { name: "Defeated" }).click();
assert.deepEqual(await page.locator(".badge").allInnerTexts(), ["Defeated", "Defeated", "Defeated"]);
assert.deepEqual(elsewhere, []);
await browser.close();
