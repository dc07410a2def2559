// Arguments: the page, and the token.

import assert from "node:assert/strict";
import { openOffline } from "./browser.js";

const [url, token] = process.argv.slice(2);
const { browser, page, elsewhere } = await openOffline(url);
for (const text of ["up to date", "Block 62", /5[89] to 60/, "failing", "1 failed", "which `chainwake status` shows"]) {
  await page.getByText(text).waitFor();
}
await page.locator(".chart div").first().waitFor({ state: "attached" });
await page.locator("input").fill(token);
await page.getByText("<img src=x> broke").waitFor();
assert.doesNotMatch(await page.content(), /secret/);
assert.deepEqual(elsewhere, []);
await browser.close();
