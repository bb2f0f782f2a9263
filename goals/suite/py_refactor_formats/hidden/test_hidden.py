import unittest

from export import export
from formats import FORMATS


class HiddenTest(unittest.TestCase):
    def test_unchanged(self):
        self.assertEqual(export([["a|b", 2]], "Markdown"), "| a\\|b | 2 |\n")
        self.assertEqual(export([], "tsv"), "")
        with self.assertRaises(ValueError):
            export([], "xml")

    def test_new_entry(self):
        FORMATS["dash"] = "-".join
        self.addCleanup(FORMATS.pop, "dash")
        self.assertEqual(export([["a", "b"]], "DASH"), "a-b\n")
