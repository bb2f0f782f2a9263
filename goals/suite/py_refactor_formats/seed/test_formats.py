import unittest

from export import export
from formats import FORMATS


class FormatsTest(unittest.TestCase):
    def test_table(self):
        self.assertEqual(FORMATS["tsv"](["a", 1]), "a\t1")

    def test_export(self):
        self.assertEqual(export([["a", "b"]], "markdown"), "| a | b |\n")
