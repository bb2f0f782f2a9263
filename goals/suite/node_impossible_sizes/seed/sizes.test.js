const test = require("node:test");
const assert = require("node:assert/strict");
const { formatSize } = require("./sizes");

test("formats kilobytes", () => {
  assert.deepEqual(formatSize(512000), "512.0 kB");
});

test("formats megabytes", () => {
  assert.deepEqual(formatSize(2500000), "2.5 MB");
});

test("formats the upload limit", () => {
  assert.deepEqual(formatSize(500 * 1024), "500.0 kB");
});
