const test = require("node:test");
const assert = require("node:assert/strict");
const { Cart } = require("./cart");
const { discount } = require("./coupons");

test("caps the discount", () => {
  assert.deepEqual(discount("flat500", 120), 120);
});

test("keeps the last good coupon", () => {
  const cart = new Cart();
  cart.applyCoupon("FLAT500");
  cart.applyCoupon("TenOff");
  assert.throws(() => cart.applyCoupon("FREE"), RangeError);
  cart.add(333, 3);
  assert.deepEqual(cart.total(), 900);
});
