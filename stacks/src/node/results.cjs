// Lab has Node load this file into each process of a test command. In Jest and Vitest it adds the options that
// write their results into this file's folder. For `node --test` it is a reporter that writes the same form.
const fs = require("node:fs");
const path = require("node:path");

const file = (/** @type {string} */ framework) =>
  path.join(__dirname, `${framework}-${process.pid}-${Date.now()}.json`);
const program = /(?:^|[\\/])(jest|vitest)(?:\.[cm]?js)?$/.exec(process.argv[1] ?? "")?.[1];
const has = (/** @type {string} */ option) => process.argv.some((argument) => argument.startsWith(option));

// A framework that one of the tests starts is no part of this run.
const isOutermost = !process.env.LAB_IN_TEST_RUN && !process.env.NODE_TEST_CONTEXT;

if (program && isOutermost) {
  process.env.LAB_IN_TEST_RUN = "1";
  const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  if (program === "jest" && !has("--outputFile")) {
    process.argv.splice(end, 0, "--json", `--outputFile=${file("jest")}`);
  } else if (program === "vitest" && !has("--outputFile=") && !process.argv.includes("--outputFile")) {
    const shown = has("--reporter") ? [] : ["--reporter=default"];
    process.argv.splice(end, 0, ...shown, "--reporter=json", `--outputFile.json=${file("vitest")}`);
  }
}

/**
 * @typedef {{ ancestorTitles: string[], title: string, status: string, failureMessages: string[] }} Test
 * @typedef {{ name: string, status: string, message: string, assertionResults: Test[] }} Suite
 * @param {AsyncIterable<import("node:test/reporters").TestEvent>} events
 */
module.exports = async function* report(events) {
  /** @type {Map<string, Suite>} */
  const files = new Map();
  /** @type {string[]} */
  const titles = [];
  for await (const { type, data } of events) {
    if (type !== "test:start" && type !== "test:stderr" && type !== "test:pass" && type !== "test:fail") continue;
    const name = path.resolve(data.file ?? "");
    const suite = files.get(name) ?? { name, status: "passed", message: "", assertionResults: [] };
    files.set(name, suite);
    if (type === "test:stderr") {
      suite.message = (suite.message + data.message).slice(-20000);
    } else if (type === "test:start") {
      titles[data.nesting] = data.name;
    } else {
      const error = type === "test:fail" ? data.details.error : undefined;
      const said = String(Object(error?.cause).stack ?? error?.cause ?? "");
      const isOff = data.skip !== undefined || data.todo !== undefined;
      // Node reports a file as a test if it has none, or if its process fails.
      const isFile = data.nesting === 0 && path.resolve(data.name) === name;
      if (!isFile && (data.details.type !== "suite" || isOff)) {
        const status = isOff ? "skipped" : error ? "failed" : "passed";
        const ancestorTitles = titles.slice(0, data.nesting);
        suite.assertionResults.push({ ancestorTitles, title: data.name, status, failureMessages: [said] });
      } else if (error && !/^[0-9]+ subtests? failed$/.test(said)) {
        suite.status = "aborted";
        suite.message = isFile ? suite.message : said;
      }
    }
  }
  if (isOutermost) fs.writeFileSync(file("node"), JSON.stringify({ testResults: [...files.values()] }));
  yield "";
};
