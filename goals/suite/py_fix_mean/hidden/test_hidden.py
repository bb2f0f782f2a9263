import unittest

from averages import mean


class HiddenTest(unittest.TestCase):
    def test_fraction(self):
        self.assertEqual(mean([-1, 0, 0, 0]), -0.25)

    def test_empty(self):
        with self.assertRaises(ValueError):
            mean([])
