const test = require("node:test");
const assert = require("node:assert/strict");
const { compareVersions } = require("./versions");

test("compares numbers", () => {
  assert.deepEqual(compareVersions("1.10.0", "1.9.0"), 1);
});

test("puts a tag first", () => {
  assert.deepEqual(compareVersions("2.0.0-beta", "2.0.0"), -1);
});
