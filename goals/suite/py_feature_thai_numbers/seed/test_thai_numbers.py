import unittest

import reading
from labels import price_label


class ThaiNumbersTest(unittest.TestCase):
    def test_figures(self):
        self.assertEqual(price_label(1200), "1,200 บาท")

    def test_number(self):
        self.assertEqual(reading.read_number(21), "ยี่สิบเอ็ด")

    def test_words(self):
        self.assertEqual(price_label(350, words=True), "สามร้อยห้าสิบบาทถ้วน")
