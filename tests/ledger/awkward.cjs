// node awkward.cjs PAGE: finds its way about the page of review.rs's `awkward` change.

const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");
const visit = require("./browser.cjs");

const address = pathToFileURL(process.argv[2]).href;

visit(address, "light", async (page) => {
  const texts = (selector) => page.locator(selector).allInnerTexts();
  const press = (key) => page.keyboard.press(key);
  const card = (text) =>
    page.locator(".card", { has: page.locator("> p:not(.detail)", { hasText: text }) }).locator(".kind");
  const selected = () => page.locator('.card[aria-current="true"] > p').first().innerText();
  const open = (path) => page.locator("#files").getByTitle(path, { exact: true }).click();
  const pane = () => page.locator(".pane").first().getAttribute("aria-label");
  const isInView = async (selector) => {
    const { y } = await page.locator(selector).first().boundingBox();
    return y > 40 && y < page.viewportSize().height;
  };
  const tops = () =>
    page
      .locator(".code")
      .evaluateAll((panes) =>
        panes.map(
          (code) => [...code.querySelectorAll(".row")].find((row) => row.offsetTop > code.scrollTop).dataset.new,
        ),
      );
  const scroll = (by) =>
    page
      .locator(".code")
      .first()
      .evaluate((code, by) => code.scrollBy(0, by), by);

  // Reload keeps the place in two panes, an open fold, the theme and the filter.
  await card("Far down").click();
  await press("w");
  await card("One way").click({ modifiers: ["Shift"] });
  await scroll(300);
  const before = await tops();
  await page.reload();
  assert.deepEqual(await tops(), before);
  await press("s");
  await press("w");
  await page.getByRole("button", { name: /Show 2\d\d unchanged lines/ }).click();
  await page.getByText("value_118 ").scrollIntoViewIfNeeded();
  await press("t");
  await page.locator("#filter").fill("ANO");
  const unfolded = await tops();
  await page.reload();
  assert.deepEqual(await tops(), unfolded);
  assert.equal(await page.evaluate(() => document.documentElement.style.colorScheme), "dark");
  assert.deepEqual(await texts(".card > p:not(.detail)"), ["Far down, this año"]);

  // A filter outlasts a step to another file, and finds what is stale.
  await page.locator("#filter").fill("stale");
  await press("Enter");
  await press("]");
  assert.deepEqual(await texts(".card > p:not(.detail)"), ["Deleted later"]);

  // A conclusion on deleted lines jumps to them, and does so again.
  await card("Deleted later").click();
  assert.match((await texts(".row.target.deleted"))[0], /^value_350 /);
  assert.match(await page.locator(".note.stale:has(~ .target)").last().innerText(), /Deleted later/);
  await press("w");
  await scroll(-3000);
  assert.equal(await isInView(".row.target"), false);
  await card("Deleted later").click();
  assert.equal(await isInView(".row.target"), true);
  assert.equal(await page.locator(".note.stale", { hasText: "conflicting decision" }).count(), 2);
  assert.deepEqual(await texts("mark"), ["compute", "guess"]);
  await press("w");
  await page.locator("#filter").fill("");

  // Keys go on from where the reader was.
  await card("One way").click();
  await press("n");
  await press("s");
  assert.equal(await page.locator(".row.target").count(), 2);
  await press("s");
  await press("j");
  assert.equal(await selected(), "Second way");
  await card("Note 149").click();
  await press("j");
  assert.equal(await selected(), "Note 150");
  await card("Note 39").click();
  assert.equal(await isInView('#files a[aria-current="true"]'), true);
  await page.locator(".bar select").focus();
  await press("ArrowUp");
  await press("ArrowUp");
  assert.equal(await pane(), "z/37.txt");

  // Every change shows, and `u` stops at each.
  for (const [path, selector, text] of [
    ["crlf.sh", ".note.fact", "Line ends changed from LF to CRLF."],
    ["end.sh", ".note.fact", "The final newline was removed."],
    ["mode.sh", ".note.fact", "Made executable."],
    ["latin.py", ".row.added", "# Señal"],
    ["bidi.py", ".row.added", "# U+202Enimda"],
    ["Cargo.lock", ".fold", "Show 2 lines of this lock file"],
  ]) {
    await open(path);
    assert.deepEqual(await texts(selector), [text]);
  }
  const stops = new Set();
  for (let step = 0; step < 12; step++) {
    await press("u");
    stops.add(await pane());
  }
  assert.deepEqual([...stops].sort(), [
    "a.py",
    "auth.py",
    "bidi.py",
    "crlf.sh",
    "end.sh",
    "latin.py",
    "mode.sh",
    "new-name.txt",
  ]);

  // Files are filtered, and stay marked as viewed.
  await open("auth.py");
  assert.equal(await page.locator(".row.unexplained").count(), 40);
  await press("v");
  await page.goto("about:blank");
  await page.goto(address);
  await press("f");
  await page.keyboard.type("auth");
  assert.match((await texts("#file-list a")).join(), /^auth\.py[^,]*viewed$/);
  await press("Enter");

  // On a phone, two panes stand one above the other.
  await page.setViewportSize({ width: 390, height: 800 });
  await press("s");
  for (const chooser of await page.locator(".bar select").all()) assert.ok((await chooser.boundingBox()).width > 120);
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
});
