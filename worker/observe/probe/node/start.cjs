// The probe: it tells the worker what a check's Node did. NODE_OPTIONS has every Node load it, so
// it keeps to the syntax of Node 10, and loads each part only in a process that needs it.
"use strict";

const Module = require("module");
const path = require("path");
const settings = require("./settings.cjs");

const main = process.argv[1] || "";
const entry = (main && settings.inProject(main)) || "";
const isProjectsOwn = entry !== "" && !entry.includes("node_modules");

function watchIfItJudges() {
  const edited = settings.all("edited");
  const isTest = isProjectsOwn && /(^|[/._-])(tests?|spec|__tests__)[/._-]/.test(entry);
  const judges = isTest || settings.all("script").includes(entry) || process._eval;
  if (judges && !edited.includes(entry) && edited.some((file) => /\.[cm]?[jt]s$/.test(file))) {
    require("./witness.cjs").watch();
  }
}

const followed = new WeakSet();

/** Calls `follow` the first time that a module's exports are seen. */
function once(exports, follow) {
  if (!followed.has(exports)) follow(exports);
  followed.add(exports);
}

/** Returns what `parent` is to get for its `require`. */
function followModule(request, parent, exports) {
  const from = settings.slashed((parent && parent.filename) || "");
  if (from.includes("/@jest/core/")) {
    const jest = require("./in_jest.cjs");
    if (request === "@jest/test-result") return jest.followResults(exports);
    if (request === "@jest/reporters") once(exports, jest.followStarts);
  }
  if (/@jest[\\/]test-sequencer/.test(request) && exports.default) {
    once(exports, require("./in_jest.cjs").narrow);
  } else if (/[\\/]mocha(\.c?js)?$/.test(request) && exports.Runner && exports.prototype) {
    once(exports, require("./in_mocha.cjs").follow);
  } else if (request === "./lib/results" && from.endsWith("/tape/index.js")) {
    once(exports, require("./in_tape.cjs").follow);
  }
  return exports;
}

function followRequires() {
  const load = Module._load;
  Module._load = function (request, parent, ...rest) {
    const exports = load.call(this, request, parent, ...rest);
    const mayBeRunner = /jest|mocha|lib\/results/.test(request) && !request.includes("./in_");
    return mayBeRunner && exports ? followModule(request, parent, exports) : exports;
  };
}

/** vitest is an ES module, so its start has to wait until ours is done. */
function followVitest() {
  const { runMain } = Module;
  Module.runMain = function (...values) {
    const start = () => process.nextTick(() => runMain.apply(this, values));
    // If this version has no way in, its output is read instead.
    require("./in_vitest.cjs").follow(main).then(start, start);
  };
}

function attend() {
  require("./exit.cjs");
  if (process.env.NODE_TEST_CONTEXT && entry !== "") {
    require("./in_node_test.cjs").followChild(main);
  } else if (/^vitest(\.mjs)?$/.test(path.basename(main))) {
    followVitest();
  } else if (!process.execArgv.includes("--test")) {
    followRequires();
    if (isProjectsOwn) require("./in_node_test.cjs").followScript(main);
  }
  watchIfItJudges();
}

// Threads load this too, as do the workers of a runner that has not left the probe out in time.
const isWorker = process.env.JEST_WORKER_ID || process.env.MOCHA_WORKER_ID;
const isRecent = parseInt(process.versions.node, 10) >= 12;
if (isRecent && !isWorker && require("worker_threads").isMainThread) attend();
