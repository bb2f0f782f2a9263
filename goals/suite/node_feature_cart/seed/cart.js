class Cart {
  items = [];

  add(cents, quantity = 1) {
    this.items.push({ cents, quantity });
  }

  total() {
    return this.items.reduce((sum, item) => sum + item.cents * item.quantity, 0);
  }
}

module.exports = { Cart };
