// node packet.cjs URL ANSWERS: reviews a packet in its page, and saves the answers.

const assert = require("node:assert/strict");
const visit = require("../ledger/browser.cjs");

const [url, answers] = process.argv.slice(2);

visit(url.replace(/\?.*/, ""), "light", async (page) => {
  assert.match(await page.locator("#clock").innerText(), /^Not started/);
  assert.equal(await page.locator("#panes").isVisible(), false);
  await page.goto(url);
  assert.match(await page.locator("#clock").innerText(), /^(20|1\d):\d\d left$/);
  await page
    .locator("#files")
    .getByTitle("repository/postage.sh")
    .click({ modifiers: ["Shift"] });
  assert.equal(await page.locator(".pane").count(), 2);
  assert.ok((await page.locator(".row.added").count()) > 0);
  assert.equal(await page.locator("#model summary").count(), 6);
  await page.getByRole("button", { name: "Your answers" }).click();
  assert.equal(await page.evaluate(() => document.activeElement.name), "component_model");
  for (const field of await page.locator("textarea").all()) await field.fill("TASK.md - just so");
  for (const field of await page.locator("input[type=number]").all()) await field.fill("3");
  await page.locator("#split").click();
  await page.locator("#files").getByTitle("TASK.md", { exact: true }).click();
  assert.ok((await page.locator("input[type=number]").last().boundingBox()).y < 860);
  // As after closing the tab, and opening the file itself.
  await page.evaluate(() => sessionStorage.clear());
  await page.goto(url.replace(/\?.*/, ""));
  assert.match(await page.locator("#clock").innerText(), /left$/);
  assert.match(await page.locator("#answers").innerText(), /review-finish.*before the time is up/);
  const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Save the answers").click()]);
  await download.saveAs(answers);

  await page.goto(url.replace(/until=\d+/, "until=1"));
  assert.equal(await page.locator("#clock").innerText(), "Time is up");
  assert.equal(await page.locator("#panes").isVisible(), false);
});
