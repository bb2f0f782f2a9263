import unittest

from pricing.discount import apply_discount


class ApplyDiscount(unittest.TestCase):
    def test_a_quarter_off(self):
        self.assertEqual(apply_discount(80, 25), 60)

    def test_everything_off(self):
        self.assertEqual(apply_discount(80, 100), 0)
