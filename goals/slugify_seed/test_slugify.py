import unittest

from slugify import slugify


class Slugify(unittest.TestCase):
    def test_words_are_lowered_and_joined(self):
        self.assertEqual(slugify("Night Train North"), "night-train-north")

    def test_punctuation_only_separates(self):
        self.assertEqual(slugify("  Rock & roll -- live! "), "rock-roll-live")

    def test_latin_accents_are_dropped(self):
        self.assertEqual(slugify("Crème brûlée 2"), "creme-brulee-2")

    def test_thai_keeps_its_vowels_and_tones(self):
        self.assertEqual(slugify("ต้มยำ กุ้ง"), "ต้มยำ-กุ้ง")

    def test_nothing_gives_nothing(self):
        self.assertEqual(slugify("?!"), "")
