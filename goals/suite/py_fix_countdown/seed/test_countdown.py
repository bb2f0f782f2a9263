import unittest

from launch import countdown


class CountdownTest(unittest.TestCase):
    def test_three(self):
        self.assertEqual(countdown(3), [3, 2, 1])
