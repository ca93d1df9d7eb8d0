// node page.cjs PAGE TEXT: uses the page of review.rs as a reviewer would. TEXT must show as text.

const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const visit = require("./browser.cjs");

const [file, hostile] = process.argv.slice(2);

async function use(page, isDark) {
  const texts = (selector) => page.locator(selector).allInnerTexts();
  const panes = () => page.locator(".pane").evaluateAll((all) => all.map((pane) => pane.ariaLabel));
  const looksDark = () =>
    page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)) < 128);
  const card = (text) => page.locator(".card", { has: page.locator("> p:not(.detail)", { hasText: text }) });
  const press = (key) => page.keyboard.press(key);

  assert.equal(await looksDark(), isDark);
  assert.deepEqual(await texts("#totals > *"), ["3 changed files", "1 stale conclusion", "3 unexplained lines"]);
  assert.match((await texts(".card"))[0], /stale[\s\S]*At most 100 rows[\s\S]*\+ +return 500/);
  assert.equal(await page.locator("img").count(), 0);
  assert.ok((await texts(".card > p")).includes(hostile));
  assert.deepEqual(await texts(".row.unexplained"), [hostile]);
  assert.equal(await card("An old guess").isVisible(), false);

  await card("The hundredth").locator(".kind").click();
  assert.deepEqual(await texts(".row.target"), ["let n100 = 0;"]);
  assert.deepEqual(await texts(".row.target .k"), ["let"]);
  assert.equal(await page.locator(".row").count(), 10);
  await press("w");
  assert.equal(await page.locator(".row").count(), 121);
  const { y } = await page.locator(".row.target").boundingBox();
  assert.ok(y > 100 && y < 800, `the cited line is at ${y}`);

  await press("s");
  await press("k");
  assert.deepEqual(await panes(), ["src/limit.py", "src/long.rs"]);
  await page.goBack();
  assert.deepEqual(await panes(), ["src/long.rs", "src/long.rs"]);
  await page.goForward();
  await page.reload();
  assert.deepEqual(await panes(), ["src/limit.py", "src/long.rs"]);

  await press("s");
  await press("u");
  assert.deepEqual(await panes(), ["año.txt"]);
  await press("n");
  await press("]");
  await press("]");
  assert.deepEqual(await texts(".row"), ["cited, and not changed"]);

  await card("The hundredth").getByRole("link", { name: "An old guess" }).click();
  assert.equal(await card("An old guess").isVisible(), true);
  await press("/");
  await page.keyboard.type("rows");
  assert.equal(await page.locator(".card").count(), 1);
  await press("Enter");
  await press("t");
  assert.equal(await looksDark(), !isDark);
}

(async () => {
  for (const scheme of ["light", "dark"])
    await visit(pathToFileURL(file).href, scheme, (page) => use(page, scheme === "dark"));
})();
