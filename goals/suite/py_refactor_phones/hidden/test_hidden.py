import unittest

from customers import customer
from phones import normalize_phone
from suppliers import supplier


class HiddenTest(unittest.TestCase):
    def test_country_code(self):
        self.assertEqual(normalize_phone(" +66 90 000 0001"), "0900000001")

    def test_bad_numbers(self):
        with self.assertRaises(ValueError):
            normalize_phone("")
        with self.assertRaises(ValueError):
            customer("A", "12")
        self.assertEqual(supplier("B", "12"), {"company": "B", "phone": None})
