import unittest

import money
from bill import Bill


class HiddenTest(unittest.TestCase):
    def test_remainders(self):
        self.assertEqual(money.allocate(10, [0, 1, 2]), [0, 3, 7])
        self.assertEqual(money.allocate(10**20 + 1, [1, 1]), [5 * 10**19 + 1, 5 * 10**19])

    def test_errors(self):
        with self.assertRaises(ValueError):
            money.allocate(5, [])
        with self.assertRaises(ValueError):
            money.allocate(5, [2, -1])
        with self.assertRaises(ValueError):
            money.allocate(-5, [1])

    def test_split(self):
        self.assertEqual(Bill([100, 1]).split({"z": 1, "a": 1}), {"z": "0.51", "a": "0.50"})
