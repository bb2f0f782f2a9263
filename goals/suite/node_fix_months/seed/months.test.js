const test = require("node:test");
const assert = require("node:assert/strict");
const { addMonths } = require("./months");

test("keeps the day", () => {
  assert.deepEqual(addMonths("2023-03-15", 2), "2023-05-15");
});

test("stops at the last day", () => {
  assert.deepEqual(addMonths("2023-01-31", 1), "2023-02-28");
});
