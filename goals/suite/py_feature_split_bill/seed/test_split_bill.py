import unittest

import money
from bill import Bill


class SplitBillTest(unittest.TestCase):
    def test_total(self):
        self.assertEqual(Bill([150, 55]).total(), "2.05")

    def test_allocate(self):
        self.assertEqual(money.allocate(100, [1, 1, 1]), [34, 33, 33])

    def test_split(self):
        self.assertEqual(Bill([900]).split({"a": 2, "b": 1}), {"a": "6.00", "b": "3.00"})
