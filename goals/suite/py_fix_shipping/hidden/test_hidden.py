import unittest

from shipping import shipping_fee


class HiddenTest(unittest.TestCase):
    def test_near_the_limit(self):
        self.assertEqual(shipping_fee(499.5), 40)
        self.assertEqual(shipping_fee(501), 0)

    def test_other_limit(self):
        self.assertEqual(shipping_fee(200, free_from=200), 0)
