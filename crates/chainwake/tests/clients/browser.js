import { execSync } from "node:child_process";
import { chromium } from "playwright-core";

/** Opens a page that can reach only its own origin. `elsewhere` lists what else it asked for. */
export async function openOffline(url, options = {}) {
  const executablePath = execSync("command -v chromium").toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-quic"] });
  const page = await browser.newPage(options);
  const elsewhere = [];
  await page.route(
    (target) => target.origin !== new URL(url).origin,
    (route) => {
      elsewhere.push(route.request().url());
      return route.abort();
    },
  );
  await page.goto(url);
  return { browser, page, elsewhere };
}
