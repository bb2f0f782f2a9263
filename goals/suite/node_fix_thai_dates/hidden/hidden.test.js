const test = require("node:test");
const assert = require("node:assert/strict");
const { parseThaiDate } = require("./dates");

test("knows leap years", () => {
  assert.deepEqual(parseThaiDate(" ๒๙  ก.พ. ๒๕๖๗ "), "2024-02-29");
  assert.deepEqual(parseThaiDate("29 ก.พ. 2568"), null);
});

test("refuses other text", () => {
  for (const text of ["", "1 Jan 2567", "0 ม.ค. 2567", "1 ม.ค. 2567 x"]) assert.equal(parseThaiDate(text), null);
});
