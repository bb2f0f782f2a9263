// What the worker says about this check, in a file beside the probe.
"use strict";

const fs = require("fs");
const path = require("path");

const text = fs.readFileSync(path.join(__dirname, "..", "settings.txt"), "utf8");
const values = new Map();
for (const line of text.split("\n")) {
  const [key, value] = line.split("\t");
  if (!values.has(key)) values.set(key, []);
  values.get(key).push(value);
}

const all = (key) => values.get(key) || [];
const one = (key) => all(key)[0];
const slashed = (file) => file.replace(/\\/g, "/");

// Tests replace parts of `fs`.
const { realpathSync } = fs;

function real(file) {
  try {
    return realpathSync(file);
  } catch (missing) {
    return path.resolve(file);
  }
}

const workspace = real(one("workspace"));
const checkFolder = real(one("folder"));

/** The path in the project, or null if it is outside the workspace. */
function inProject(file) {
  const relative = slashed(path.relative(workspace, real(file)));
  const isOutside = relative.split("/")[0] === ".." || path.isAbsolute(relative);
  return isOutside ? null : relative;
}

/** The path as it is in a test's name. */
function fromCheckFolder(file) {
  return slashed(path.relative(checkFolder, real(file))) || ".";
}

module.exports = { all, one, slashed, workspace, inProject, fromCheckFolder };
