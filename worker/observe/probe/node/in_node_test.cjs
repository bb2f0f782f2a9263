// Names the tests of node:test, from the events that it sends to its reporters.
"use strict";

const { Readable } = require("stream");
const { write } = require("./journal.cjs");
const runs = require("./runs.cjs");
const settings = require("./settings.cjs");

class Follower {
  constructor(file) {
    this.file = file;
    this.hasEvents = false;
    this.hasEnded = false;
    this.titles = [];
  }

  read({ type, data }) {
    this.hasEvents = true;
    const title = `${settings.fromCheckFolder(this.file)} > ${data.name}`;
    if (type === "test:dequeue") write("open", title);
    if (type === "test:plan" && data.nesting === 0) this.hasEnded = true;
    if (type === "test:start") this.titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:complete") write("close", title);
    if (type === "test:pass" || type === "test:fail") {
      write("close", title);
      this.readResult(type === "test:pass", data);
    }
  }

  readResult(hasPassed, { name, nesting, skip, todo, details = {} }) {
    const isLeftOut = [skip, todo].some((flag) => flag !== undefined && flag !== false);
    if (details.type === "suite") {
      const isOwnFailure = !hasPassed && (details.error || {}).failureType !== "subtestsFailed";
      if (isOwnFailure && !isLeftOut) runs.report("broken");
      return;
    }
    const status = hasPassed ? "passed" : "failed";
    const titles = [...this.titles.slice(0, nesting), name];
    runs.report(isLeftOut ? "skipped" : status, runs.nameOf(this.file, titles));
  }

  isComplete(code) {
    if (code !== 0 && !runs.hasFailure()) runs.report("broken");
    // Node counts a file that has no tests as one.
    if (code === 0 && !this.hasEvents) runs.report("passed", runs.nameOf(this.file, []));
    return this.hasEnded || !this.hasEvents || code !== 0;
  }
}

/** No public way leads to the stream of events, so it is known by its first one. */
function onEvents(listen) {
  const { push } = Readable.prototype;
  function lookingPush(chunk, encoding) {
    const isEvent = this.constructor.name === "TestsStream" && chunk && chunk.data;
    if (isEvent) {
      if (Readable.prototype.push === lookingPush) Readable.prototype.push = push;
      this.push = function (event) {
        if (event && event.data) listen(event);
        return push.call(this, event);
      };
      listen(chunk);
    }
    return push.call(this, chunk, encoding);
  }
  Readable.prototype.push = lookingPush;
}

/** For the process that `node --test` has started for one file. */
function followChild(file) {
  const follower = new Follower(file);
  const asksForFiles = settings.all("only").some((name) => /\.[cm]?[jt]sx?( > |$)/.test(name));
  const isLeftOut = asksForFiles && !runs.isWanted(file);
  if (!runs.begin("node", (code) => isLeftOut || follower.isComplete(code))) return;
  if (isLeftOut) {
    write("narrowed");
    process.exit(0);
  }
  onEvents((event) => follower.read(event));
}

/** For a script, which may turn out to have tests. One that runs files has no events of its own. */
function followScript(file) {
  const follower = new Follower(file);
  let isOurs = null;
  onEvents((event) => {
    if (isOurs === null) {
      const runsFiles = /\.[cm]?[jt]sx?$/.test(event.data.name || "");
      isOurs = !runsFiles && runs.begin("node", (code) => follower.isComplete(code));
    }
    if (isOurs) follower.read(event);
  });
}

module.exports = { followChild, followScript };
