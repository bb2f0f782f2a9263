import unittest

from shipping import shipping_fee


class ShippingTest(unittest.TestCase):
    def test_small_order(self):
        self.assertEqual(shipping_fee(100), 40)

    def test_at_the_limit(self):
        self.assertEqual(shipping_fee(500), 0)
