import unittest

from prices import round_price


class RoundingTest(unittest.TestCase):
    def test_nearest(self):
        self.assertEqual(round_price(1.2), 1)

    def test_half(self):
        self.assertEqual(round_price(2.5), 3)

    def test_invoice_line(self):
        self.assertEqual(round_price(4.5), 4)
