// Names tape's tests. Tape counts assertions, so the further ones of a test are counted too.
"use strict";

const { fileURLToPath } = require("url");
const { write } = require("./journal.cjs");
const runs = require("./runs.cjs");

/** The file that is defining a test. */
function callingFile() {
  for (const frame of String(new Error().stack).split("\n").slice(1)) {
    const [, place] = /^\s*at (?:.*? \()?(.+):\d+:\d+\)?$/.exec(frame) || [];
    if (place && !place.includes(__dirname) && !/node_modules|^node:/.test(place)) {
      return place.startsWith("file:") ? fileURLToPath(place) : place;
    }
  }
  return ".";
}

function followTest(test, file, outerTitles) {
  const titles = [...outerTitles, test.name];
  const name = runs.nameOf(file, titles);
  let passed = 0;
  let failed = 0;
  let hasEnded = false;
  test.once("prerun", () => write("start", name));
  test.on("test", (inner) => followTest(inner, file, titles));
  test.on("result", (result) => {
    if (typeof result === "string" || result.skip || result.todo) return;
    if (!result.ok && hasEnded) runs.report("broken");
    if (result.ok) passed += 1;
    else failed += 1;
    if (result.ok && passed + failed > 1) write("also_passed");
  });
  test.once("end", () => {
    hasEnded = true;
    const status = test._skip ? "skipped" : "passed";
    runs.report(failed > 0 ? "failed" : status, name);
  });
}

function follow(Results) {
  const { push } = Results.prototype;
  let owner = null;
  Results.prototype.push = function (test) {
    const isComplete = (code) => code === 0 || runs.hasFailure();
    if (owner === null && runs.begin("tape", isComplete)) owner = this;
    if (owner === this) followTest(test, callingFile(), []);
    return push.call(this, test);
  };
}

module.exports = { follow };
