const test = require("node:test");
const assert = require("node:assert/strict");
const { Cart } = require("./cart");
const { discount } = require("./coupons");

test("gives a flat discount", () => {
  assert.deepEqual(discount("FLAT500", 2000), 500);
});

test("lowers the total", () => {
  const cart = new Cart();
  cart.add(500, 2);
  assert.deepEqual(cart.total(), 1000);
  cart.applyCoupon("TENOFF");
  assert.deepEqual(cart.total(), 900);
});
