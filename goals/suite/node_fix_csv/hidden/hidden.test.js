const test = require("node:test");
const assert = require("node:assert/strict");
const { parseLine } = require("./csv");

test("reads quotes", () => {
  assert.deepEqual(parseLine('"say ""hi"", then go",5" nail'), ['say "hi", then go', '5" nail']);
});

test("keeps empty fields", () => {
  assert.deepEqual(parseLine(', x,"",'), ["", " x", "", ""]);
});

test("refuses an open quote", () => {
  assert.throws(() => parseLine('a,"b""'), SyntaxError);
});
