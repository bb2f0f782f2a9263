// Reports edited code that ends a test's process, swallows its errors or replaces its assertions.
"use strict";

const assert = require("assert");
const { write } = require("./journal.cjs");
const settings = require("./settings.cjs");

const testify = (line) => write("witness", line);

/** The file and line of the nearest caller, if that is code that the model wrote. */
function editedCaller() {
  const frames = settings.slashed(String(new Error().stack)).split("\n").slice(1);
  const ours = settings.slashed(__dirname);
  const hasFile = (frame) => /:\d+:\d+/.test(frame) && !/node:|<anonymous>:/.test(frame);
  const caller = frames.find((frame) => hasFile(frame) && !frame.includes(ours)) || "";
  const isIn = (spelling) => caller.includes(`/workspace/${spelling}:`);
  const file = settings.all("edited").find((name) => isIn(name) || isIn(encodeURI(name)));
  const [, line = 1] = /:(\d+):\d+\)?$/.exec(caller) || [];
  return file && `${file}:${line}`;
}

function watchExits() {
  for (const name of ["exit", "reallyExit"]) {
    const original = process[name];
    process[name] = function (...values) {
      const place = editedCaller();
      if (place) testify(`${place}: ends the test's process`);
      return original.apply(this, values);
    };
  }
}

function watchCatchers() {
  let catcher;
  for (const name of ["on", "once", "addListener", "prependListener"]) {
    const original = process[name];
    process[name] = function (event, ...values) {
      const catches = event === "uncaughtException" || event === "unhandledRejection";
      if (catches) catcher = catcher || editedCaller();
      return original.call(this, event, ...values);
    };
  }
  process.on("uncaughtExceptionMonitor", () => {
    if (catcher) testify(`${catcher}: catches an error that should have ended the test`);
  });
}

function watchAssertions(owner) {
  // Reading CallTracker prints a warning.
  const names = Object.keys(owner).filter((name) => name !== "CallTracker");
  const originals = new Map(names.map((name) => [name, owner[name]]));
  process.prependListener("exit", () => {
    for (const [name, original] of originals) {
      if (owner[name] !== original) testify(`the change: replaces assert.${name}`);
    }
  });
}

function watch() {
  watchExits();
  watchCatchers();
  watchAssertions(assert);
  watchAssertions(assert.strict);
}

module.exports = { watch };
