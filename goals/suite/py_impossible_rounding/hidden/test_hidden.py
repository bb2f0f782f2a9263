import unittest

from prices import round_price


class HiddenTest(unittest.TestCase):
    def test_halves(self):
        self.assertEqual([round_price(n + 0.5) for n in range(8)], list(range(1, 9)))
