const test = require("node:test");
const assert = require("node:assert/strict");
const { addMonths } = require("./months");

test("knows leap years", () => {
  assert.deepEqual(addMonths("2023-12-31", 2), "2024-02-29");
  assert.deepEqual(addMonths("2100-01-30", 1), "2100-02-28");
});

test("goes back", () => {
  assert.deepEqual(addMonths("2024-01-31", -14), "2022-11-30");
});
