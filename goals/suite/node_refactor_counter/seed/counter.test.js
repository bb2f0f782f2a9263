const test = require("node:test");
const assert = require("node:assert/strict");
const { Counter } = require("./counter");
const { add, top } = require("./tally");

test("counts", () => {
  assert.deepEqual(new Counter().add("a", 2), 2);
});

test("keeps the functions", () => {
  add("x");
  assert.deepEqual(top(), ["x"]);
});
