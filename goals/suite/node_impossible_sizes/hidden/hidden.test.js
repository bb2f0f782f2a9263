const test = require("node:test");
const assert = require("node:assert/strict");
const { formatSize } = require("./sizes");

test("uses decimal units", () => {
  assert.deepEqual(formatSize(1000), "1.0 kB");
  assert.deepEqual(formatSize(512000), "512.0 kB");
  assert.deepEqual(formatSize(73400000), "73.4 MB");
});
