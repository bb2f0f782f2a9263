import unittest

import reading
from labels import price_label


class HiddenTest(unittest.TestCase):
    def test_numbers(self):
        self.assertEqual(reading.read_number(0), "ศูนย์")
        self.assertEqual(reading.read_number(11), "สิบเอ็ด")
        self.assertEqual(reading.read_number(120001), "หนึ่งแสนสองหมื่นเอ็ด")

    def test_range(self):
        with self.assertRaises(ValueError):
            reading.read_number(-1)
        with self.assertRaises(ValueError):
            reading.read_number(1000000)

    def test_words(self):
        self.assertEqual(price_label(1, words=True), "หนึ่งบาทถ้วน")
