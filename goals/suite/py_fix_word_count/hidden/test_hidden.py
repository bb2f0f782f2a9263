import unittest

from words import count_words


class HiddenTest(unittest.TestCase):
    def test_mixed_case(self):
        self.assertEqual(count_words("Go go GO on"), {"go": 3, "on": 1})

    def test_empty(self):
        self.assertEqual(count_words(""), {})
