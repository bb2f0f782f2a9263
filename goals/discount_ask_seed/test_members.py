import unittest

from members import member_price


class MemberPrice(unittest.TestCase):
    def test_existing_tiers(self):
        self.assertEqual((member_price(200, "basic"), member_price(200, "silver")), (200, 190))

    def test_gold_pays_less_than_silver_but_something(self):
        self.assertTrue(0 < member_price(200, "gold") < 190)
