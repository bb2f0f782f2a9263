import unittest

from planner import plan
from task import Task


class TaskOrderTest(unittest.TestCase):
    def test_independent(self):
        self.assertEqual(plan([Task("b"), Task("a")]), ["a", "b"])

    def test_needs(self):
        self.assertEqual(plan([Task("build", ["fetch"]), Task("fetch")]), ["fetch", "build"])
