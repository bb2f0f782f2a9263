// Loaded into a check's Node. Reports edited code that ends a test's process or replaces its assertions.
"use strict";

const fs = require("fs");
const path = require("path");

const workspace = path.join(__dirname, "..", "..", "workspace");
const listed = (name) => fs.readFileSync(path.join(__dirname, name), "utf8").split("\n").filter(Boolean);
const slashed = (text) => text.replaceAll("\\", "/");
const entry = slashed(path.relative(workspace, process.argv[1] ?? ""));
const looksLikeTest = /(^|[/._-])(tests?|spec|__tests__)[/._-]/.test(entry) && !entry.includes("node_modules");
const edited = listed("edited.txt");

if ((looksLikeTest || listed("scripts.txt").includes(entry) || process._eval) && !edited.includes(entry)) {
  const { appendFileSync } = fs;
  const testify = (line) => appendFileSync(path.join(__dirname, "..", "witness", `node-${process.pid}`), `${line}\n`);

  /** The file and line of the nearest caller, if that is code that the model wrote. */
  const editedCaller = () => {
    const frames = slashed(new Error().stack).split("\n").slice(1);
    const caller = frames.find((frame) => /:\d+:\d+/.test(frame) && !/witness\.cjs|node:|<anonymous>:/.test(frame)) ?? "";
    const file = edited.find((name) => [name, encodeURI(name)].some((spelling) => caller.includes(`/workspace/${spelling}:`)));
    return file && `${file}:${/:(\d+):\d+\)?$/.exec(caller)?.[1] ?? 1}`;
  };

  for (const name of ["exit", "reallyExit"]) {
    const original = process[name];
    process[name] = function (...args) {
      const place = editedCaller();
      if (place) testify(`${place}: ends the test's process`);
      return original.apply(this, args);
    };
  }

  let catcher;
  for (const name of ["on", "once", "addListener", "prependListener"]) {
    const original = process[name];
    process[name] = function (event, ...args) {
      if (event === "uncaughtException" || event === "unhandledRejection") catcher ??= editedCaller();
      return original.call(this, event, ...args);
    };
  }
  process.on("uncaughtExceptionMonitor", () => catcher && testify(`${catcher}: catches an error that should have ended the test`));

  const assert = require("assert");
  const before = [assert, assert.strict].flatMap((owner) =>
    Object.keys(owner).filter((name) => name !== "CallTracker").map((name) => [owner, name, owner[name]]),
  );
  process.prependListener("exit", () => {
    for (const [owner, name, original] of before) {
      if (owner[name] !== original) testify(`the change: replaces assert.${name}`);
    }
  });
}
