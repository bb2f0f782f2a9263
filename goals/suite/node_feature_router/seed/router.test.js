const test = require("node:test");
const assert = require("node:assert/strict");
const { match } = require("./pattern");
const { Router } = require("./router");

test("matches a parameter", () => {
  assert.deepEqual(match("/users/:id", "/users/7"), { id: "7" });
});

test("passes parameters on", () => {
  assert.deepEqual(new Router().add("/tags/:tag", ({ tag }) => tag).handle("/tags/new"), "new");
});
