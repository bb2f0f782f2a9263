const test = require("node:test");
const assert = require("node:assert/strict");
const { Counter } = require("./counter");
const { add, top } = require("./tally");

test("separates instances", () => {
  new Counter().add("k", 4);
  assert.deepEqual(new Counter().add("k"), 1);
  assert.deepEqual([add("k"), add("k", 5), top(1)], [1, 6, ["k"]]);
});

test("keeps order and defaults", () => {
  const counter = new Counter();
  for (const key of ["z", 2, "a", "b", "b"]) counter.add(key);
  assert.deepEqual(counter.top(), ["b", "z", 2]);
});
