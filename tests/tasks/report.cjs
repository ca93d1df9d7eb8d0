// node report.cjs PAGE: reads the report of report.rs as a person would.

const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const visit = require("../ledger/browser.cjs");

async function use(page, isDark) {
  const red = await page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)));
  assert.equal(red < 128, isDark);
  assert.equal(await page.locator(".figure").first().innerText(), "75% too little data");
  const [plot, dot] = await Promise.all([".plot", ".dot"].map((part) => page.locator(part).first().boundingBox()));
  assert.equal(Math.round((100 * (dot.x + dot.width / 2 - plot.x)) / plot.width), 75);

  const error = page.getByText("Wall has no GetWidth");
  assert.equal(await error.isVisible(), false);
  await page.getByRole("link", { name: "ELM-01" }).click();
  await error.waitFor();

  await page.setViewportSize({ width: 400, height: 800 });
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 400);
  const cells = await page
    .locator(".estimates td")
    .evaluateAll((all) => all.map((cell) => cell.getBoundingClientRect().right));
  assert.ok(Math.max(...cells) <= 400);
  assert.equal(await page.locator("dt", { hasText: "Time" }).count(), 1);
}

(async () => {
  for (const scheme of ["light", "dark"])
    await visit(pathToFileURL(process.argv[2]).href, scheme, (page) => use(page, scheme === "dark"));
})();
