// Opens a page in Chromium, and fails if it logs an error or asks the network for anything.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const { chromium } = require("playwright-core");

module.exports = async function visit(url, colorScheme, use) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  try {
    const page = await browser.newPage({ colorScheme, viewport: { width: 1440, height: 860 } });
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
    page.on("request", (request) => /^(file|blob):/.test(request.url()) || faults.push(request.url()));
    await page.goto(url);
    await use(page).finally(() => assert.deepEqual(faults, []));
  } finally {
    await browser.close();
  }
};
