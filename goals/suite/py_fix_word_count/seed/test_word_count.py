import unittest

from words import count_words


class WordCountTest(unittest.TestCase):
    def test_single(self):
        self.assertEqual(count_words("tea"), {"tea": 1})

    def test_repeated(self):
        self.assertEqual(count_words("tea milk tea"), {"tea": 2, "milk": 1})
