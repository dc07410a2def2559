import assert from "node:assert/strict";
import { openOffline } from "../../../crates/chainwake/tests/clients/browser.js";

const { browser, page, elsewhere } = await openOffline(process.argv[2], { viewport: { width: 360, height: 720 }, locale: "ru" });
const fits = async () => assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"));
await page.getByText("Рейтинг Голоса").waitFor();
await page.locator("tr:nth-child(2)", { hasText: "rising" }).waitFor();
await fits();
await page.getByRole("button", { name: "English" }).click();
await page.getByLabel("Live: active within days").fill("100");
await page.locator("tr:nth-child(2)", { hasText: "veteran" }).waitFor();
await page.getByRole("button", { name: "Next" }).click();
await page.getByText("2 / 2").waitFor();

await page.getByLabel("Find an account").fill("writ");
await page.getByRole("link", { name: "writer" }).click();
await page.getByText("<img src=x onerror=alert(1)>").first().waitFor();
assert.equal(await page.locator("img").count(), 0);
assert.ok((await page.locator(".chart").first().locator(".part0").last().boundingBox()).height > 10);
await page.getByText("This is a heuristic").waitFor();
await fits();
assert.deepEqual(elsewhere, []);
await browser.close();
