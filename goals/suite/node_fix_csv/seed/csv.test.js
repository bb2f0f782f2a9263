const test = require("node:test");
const assert = require("node:assert/strict");
const { parseLine } = require("./csv");

test("splits plain fields", () => {
  assert.deepEqual(parseLine("a,b"), ["a", "b"]);
});

test("keeps a quoted comma", () => {
  assert.deepEqual(parseLine('"a,b",c'), ["a,b", "c"]);
});
