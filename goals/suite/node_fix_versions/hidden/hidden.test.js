const test = require("node:test");
const assert = require("node:assert/strict");
const { compareVersions } = require("./versions");

test("fills in missing parts", () => {
  assert.deepEqual(compareVersions("3", "3.0.0"), 0);
  assert.deepEqual(compareVersions("3", "3.0.5"), -1);
});

test("compares tags", () => {
  assert.deepEqual(compareVersions("1.0-rc-a", "1-rc-b"), -1);
  assert.deepEqual(compareVersions("1.0", "1.0-rc.1"), 1);
});
