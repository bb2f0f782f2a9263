import unittest

from planner import plan
from task import Task


class HiddenTest(unittest.TestCase):
    def test_first_ready(self):
        tasks = [Task("a", ["z"]), Task("z"), Task("c", ["b", "b"]), Task("b")]
        self.assertEqual(plan(tasks), ["b", "c", "z", "a"])
        self.assertEqual(plan(tasks), ["b", "c", "z", "a"])

    def test_errors(self):
        with self.assertRaises(KeyError):
            plan([Task("a", ["x"])])
        with self.assertRaises(ValueError):
            plan([Task("a", ["b"]), Task("b", ["a"])])
