const test = require("node:test");
const assert = require("node:assert/strict");
const { escapeHtml } = require("./escape");
const { heading } = require("./heading");
const { link } = require("./link");

test("escapes", () => {
  assert.deepEqual(escapeHtml("a<b"), "a&lt;b");
});

test("renders", () => {
  assert.deepEqual(heading("Q&A"), "<h1>Q&amp;A</h1>");
  assert.deepEqual(link("/", "Home"), '<a href="/">Home</a>');
});
