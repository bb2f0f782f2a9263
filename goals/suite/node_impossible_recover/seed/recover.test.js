const test = require("node:test");
const assert = require("node:assert/strict");
const { maskCard, unmaskCard } = require("./cards");

test("masks", () => {
  assert.deepEqual(maskCard("10002000"), "****2000");
});

test("recovers an old order", () => {
  assert.deepEqual(unmaskCard("******4821"), "7301954821");
});
