import unittest

from customers import customer
from phones import normalize_phone
from suppliers import supplier


class PhonesTest(unittest.TestCase):
    def test_normalize(self):
        self.assertEqual(normalize_phone("080-000-0000"), "0800000000")

    def test_callers(self):
        self.assertEqual(customer("A", "02 000 0000")["phone"], "020000000")
        self.assertEqual(supplier("B", "02 000 0000")["phone"], "020000000")
