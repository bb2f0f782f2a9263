const test = require("node:test");
const assert = require("node:assert/strict");
const { parseThaiDate } = require("./dates");

test("reads Arabic digits", () => {
  assert.deepEqual(parseThaiDate("5 ม.ค. 2567"), "2024-01-05");
});

test("reads Thai digits", () => {
  assert.deepEqual(parseThaiDate("๑๓ เม.ย. ๒๕๖๖"), "2023-04-13");
});
