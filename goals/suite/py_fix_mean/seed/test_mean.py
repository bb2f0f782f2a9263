import unittest

from averages import mean


class MeanTest(unittest.TestCase):
    def test_whole(self):
        self.assertEqual(mean([2, 4]), 3)

    def test_fraction(self):
        self.assertEqual(mean([1, 2]), 1.5)
