import unittest

from tariff import postage


class HiddenTest(unittest.TestCase):
    def test_prices(self):
        self.assertEqual([postage(zone, 3) for zone in "CDEF"], [118, 173, 229, 347])
