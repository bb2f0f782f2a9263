// Names mocha's tests, from the events of its runner.
"use strict";

const { write } = require("./journal.cjs");
const runs = require("./runs.cjs");

const STATUSES = { pass: "passed", fail: "failed", pending: "skipped" };
let owner = null;
let runner = null;
let hasEnded = false;

const nameOf = (test) => runs.nameOf(test.file || ".", test.titlePath());

function read(event, test) {
  if (event === "end") hasEnded = true;
  if (event === "test") write("open", nameOf(test));
  if (!(event in STATUSES)) return;
  if (test.type !== "test") {
    runs.report("broken");
    return;
  }
  write("close", nameOf(test));
  runs.report(STATUSES[event], nameOf(test));
  if (event === "fail" && owner.options.bail) write("stopped");
}

/** Call it before any file of tests is loaded. */
function begin(mocha) {
  if (owner === null && runs.begin("mocha", () => hasEnded)) {
    owner = mocha;
    mocha.files = runs.narrow(mocha.files, (file) => file);
  }
}

function follow(Mocha) {
  for (const name of ["loadFilesAsync", "run"]) {
    const original = Mocha.prototype[name];
    if (!original) continue;
    Mocha.prototype[name] = function (...values) {
      begin(this);
      return original.apply(this, values);
    };
  }
  const { emit } = Mocha.Runner.prototype;
  Mocha.Runner.prototype.emit = function (event, ...values) {
    if (runner === null && owner !== null && this.suite === owner.suite) runner = this;
    if (this === runner) read(event, values[0]);
    return emit.call(this, event, ...values);
  };
}

module.exports = { follow };
