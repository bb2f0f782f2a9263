// Names jest's tests, in its main process, as it adds each file's results to the total.
"use strict";

const { write } = require("./journal.cjs");
const runs = require("./runs.cjs");
const settings = require("./settings.cjs");

const STATUSES = { passed: "passed", failed: "failed" };
let isOurs = false;
let total = null;

function isComplete(code) {
  const ran = total ? total.testResults.length : 0;
  const isCutShort = total !== null && ran < total.numTotalTestSuites;
  if (isCutShort) write("stopped");
  // Such as a global setup that failed. With --bail, a failure explains it.
  return total === null ? code === 0 : !isCutShort || runs.hasFailure();
}

function readFile({ testFilePath, testResults, testExecError }) {
  write("close", settings.fromCheckFolder(testFilePath));
  if (testExecError) runs.report("broken");
  for (const { ancestorTitles, title, status } of testResults) {
    const name = runs.nameOf(testFilePath, [...ancestorTitles, title]);
    runs.report(STATUSES[status] || "skipped", name);
  }
}

/** Returns what @jest/core is to get for @jest/test-result, whose own exports cannot be set. */
function followResults(exports) {
  return {
    ...exports,
    makeEmptyAggregatedTestResult() {
      isOurs = isOurs || runs.begin("jest", isComplete);
      return exports.makeEmptyAggregatedTestResult();
    },
    addResult(aggregated, result) {
      if (isOurs && (total === null || total === aggregated)) {
        total = aggregated;
        readFile(result);
      }
      return exports.addResult(aggregated, result);
    },
  };
}

/** For @jest/reporters. */
function followStarts({ DefaultReporter }) {
  const { onTestStart } = DefaultReporter.prototype;
  DefaultReporter.prototype.onTestStart = function (test) {
    if (isOurs) write("open", settings.fromCheckFolder(test.path));
    return onTestStart.call(this, test);
  };
}

/** For @jest/test-sequencer. */
function narrow({ default: Sequencer }) {
  const { sort } = Sequencer.prototype;
  Sequencer.prototype.sort = function (tests) {
    return sort.call(this, runs.narrow(tests, (test) => test.path));
  };
}

module.exports = { followResults, followStarts, narrow };
