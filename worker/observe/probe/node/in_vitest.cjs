// Names vitest's tests, through a reporter that joins those which the project has chosen.
"use strict";

const fs = require("fs");
const path = require("path");
const { pathToFileURL } = require("url");
const { write } = require("./journal.cjs");
const runs = require("./runs.cjs");
const settings = require("./settings.cjs");

const STATUSES = { pass: "passed", fail: "failed" };

function readTask(task, file, titles) {
  const { state, errors = [] } = task.result || {};
  if (!task.tasks) {
    runs.report(STATUSES[state] || "skipped", runs.nameOf(file, titles));
    return;
  }
  if (state === "fail" && errors.length > 0) runs.report("broken");
  for (const inner of task.tasks) readTask(inner, file, [...titles, inner.name]);
}

class Reporter {
  constructor(vitest) {
    this.vitest = vitest;
    this.hasEnded = false;
  }

  onTestModuleStart(module) {
    write("open", settings.fromCheckFolder(module.moduleId));
  }

  onTestModuleEnd(module) {
    write("close", settings.fromCheckFolder(module.moduleId));
  }

  onTestCaseReady(test) {
    write("open", runs.nameOf(test.module.moduleId, [test.fullName]));
  }

  onTestCaseResult(test) {
    write("close", runs.nameOf(test.module.moduleId, [test.fullName]));
  }

  onTestRunEnd() {
    if (this.hasEnded) return;
    this.hasEnded = true;
    const { state, config } = this.vitest;
    for (const file of state.getFiles()) {
      readTask(file, file.filepath, file.projectName ? [file.projectName] : []);
    }
    const hasErrors = state.getUnhandledErrors().length > 0;
    if (hasErrors && !config.dangerouslyIgnoreUnhandledErrors) runs.report("broken");
    if (config.bail && runs.hasFailure()) write("stopped");
  }

  /** Its name before vitest 3. */
  onFinished() {
    this.onTestRunEnd();
  }
}

function narrow({ sequence }) {
  const fileOf = (spec) => spec.moduleId || spec[1];
  sequence.sequencer = class extends sequence.sequencer {
    sort(specs) {
      return super.sort(runs.narrow(specs, fileOf));
    }
  };
}

function join(vitest) {
  const reporter = new Reporter(vitest);
  if (!runs.begin("vitest", () => reporter.hasEnded)) return;
  vitest.reporters.push(reporter);
  if (settings.all("only").length > 0) narrow(vitest.config);
}

/** The built-in reporters are the way in. They have moved from one module to another. */
async function follow(program) {
  const top = path.dirname(fs.realpathSync(program));
  const main = path.join(top, "dist", "node.js");
  const hasReporters = fs.readFileSync(main, "utf8").includes("DefaultReporter");
  const file = hasReporters ? main : path.join(top, "dist", "reporters.js");
  const exported = await import(pathToFileURL(file).href);
  for (const [name, Known] of Object.entries(exported)) {
    const onInit = name.endsWith("Reporter") && Known.prototype && Known.prototype.onInit;
    if (!onInit) continue;
    Known.prototype.onInit = function (vitest) {
      join(vitest);
      return onInit.call(this, vitest);
    };
  }
}

module.exports = { follow };
