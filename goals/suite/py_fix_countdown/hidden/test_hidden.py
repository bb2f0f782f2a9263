import unittest

from launch import countdown


class HiddenTest(unittest.TestCase):
    def test_five(self):
        self.assertEqual(countdown(5), [5, 4, 3, 2, 1])

    def test_small(self):
        self.assertEqual(countdown(1), [1])
        self.assertEqual(countdown(0), [])
