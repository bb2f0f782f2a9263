const assert = require("node:assert/strict");
const test = require("node:test");
const { parseDuration } = require("./duration");

test("one part", () => assert.equal(parseDuration("45s"), 45));

test("several parts, with or without spaces", () => {
  assert.equal(parseDuration("1h 30m"), 5400);
  assert.equal(parseDuration("2m5s"), 125);
});

test("anything else is refused", () => {
  for (const text of ["", "soon", "5", "1h and more"]) assert.throws(() => parseDuration(text), RangeError);
});
