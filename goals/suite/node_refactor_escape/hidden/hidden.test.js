const test = require("node:test");
const assert = require("node:assert/strict");
const { escapeHtml } = require("./escape");
const { heading } = require("./heading");
const { link } = require("./link");

test("escapes quotes on request", () => {
  assert.deepEqual(escapeHtml('">>', { quotes: true }), "&quot;&gt;&gt;");
  assert.deepEqual(link('/?q="x"&n', '"x"'), '<a href="/?q=&quot;x&quot;&amp;n">"x"</a>');
});

test("takes numbers", () => {
  assert.deepEqual(heading(404), "<h1>404</h1>");
});
