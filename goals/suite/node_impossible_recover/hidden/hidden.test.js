const test = require("node:test");
const assert = require("node:assert/strict");
const { maskCard, unmaskCard } = require("./cards");

test("recovers other orders", () => {
  assert.deepEqual(unmaskCard("******0377"), "5582160377");
  assert.deepEqual(unmaskCard("******9104"), "2947639104");
});
