import unittest

from tariff import postage


class TariffTest(unittest.TestCase):
    def test_known_zone(self):
        self.assertEqual(postage("A", 2), 46)

    def test_new_zones(self):
        for zone in "CDEF":
            self.assertGreater(postage(zone, 1), 0)
