// Keeps the probe out of the processes that a test starts.
"use strict";

const path = require("path");
const settings = require("./settings.cjs");

function setVariable(name, value) {
  if (value) process.env[name] = value;
  else delete process.env[name];
}

function removeFromList(name, entry) {
  const entries = (process.env[name] || "").split(path.delimiter);
  if (entries.includes(entry)) {
    setVariable(name, entries.filter((other) => other !== entry).join(path.delimiter));
  }
}

/** Gives the variables the values that they would have without the probe. */
function leaveOut() {
  const options = process.env.NODE_OPTIONS || "";
  setVariable("NODE_OPTIONS", options.replace(settings.one("node_option"), "").trim());
  removeFromList("PYTHONPATH", settings.one("python_folder"));
  removeFromList("PATH", settings.one("detours"));
}

module.exports = { leaveOut };
