const test = require("node:test");
const assert = require("node:assert/strict");
const { match } = require("./pattern");
const { Router } = require("./router");

test("decodes", () => {
  assert.deepEqual(match("/:a/:b", "/x%2Fy/z%20"), { a: "x/y", b: "z " });
  for (const path of ["/f/%zz", "/f/", "/f/a/b"]) assert.equal(match("/f/:name", path), null);
});

test("prefers fewer parameters", () => {
  const router = new Router().add("/:a/:b", () => 1).add("/:a/me", () => 2).add("/u/:b", () => 3);
  assert.deepEqual(["/u/me", "/u/x", "/x/x", "/x"].map((path) => router.handle(path)), [2, 3, 1, null]);
});
