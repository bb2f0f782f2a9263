// What the runners have in common. A process has one run at most, which ends when the process does.
"use strict";

const children = require("./children.cjs");
const { afterExitListeners } = require("./exit.cjs");
const { write } = require("./journal.cjs");
const settings = require("./settings.cjs");

let hasBegun = false;
let hasFailure = false;

/**
 * Says whether the run is the check's own, and not one that a test has started.
 * `isComplete` is asked at the exit, with the exit code.
 */
function begin(runner, isComplete) {
  const isInTest = settings.all("sign_of_a_test").some((name) => name in process.env);
  if (hasBegun || isInTest || settings.inProject(process.cwd()) === null) return false;
  hasBegun = true;
  children.leaveOut();
  write("runner", runner, process.cwd());
  write("begin", runner);
  afterExitListeners((code) => {
    if (isComplete(code)) write("end");
  });
  return true;
}

const nameOf = (file, titles) => [settings.fromCheckFolder(file), ...titles].join(" > ");

/** `status` is "passed", "failed", "skipped" or "broken". */
function report(status, name = "") {
  hasFailure = hasFailure || status === "failed" || status === "broken";
  write(status, name);
}

/** Whether a file has one of the tests that the worker asked for. */
function isWanted(file) {
  const path = settings.fromCheckFolder(file);
  return settings.all("only").some((name) => name === path || name.startsWith(`${path} > `));
}

/** Whole files are chosen, because their tests often depend on each other. */
function narrow(items, fileOf) {
  if (settings.all("only").length === 0) return items;
  const chosen = items.filter((item) => isWanted(fileOf(item)));
  if (chosen.length === 0) return items;
  write("narrowed");
  return chosen;
}

module.exports = { begin, nameOf, report, isWanted, narrow, hasFailure: () => hasFailure };
