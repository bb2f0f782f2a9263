import unittest

from cache import Cache
from memo import memoize


class HiddenTest(unittest.TestCase):
    def test_edges(self):
        cache = Cache(lambda: 7)
        cache.put("a", 1, ttl=0)
        cache.put("b", 1, ttl=0)
        cache.put("b", 2)
        self.assertEqual(len(cache), 1)
        self.assertEqual((cache.get("a", "gone"), cache.get("b")), ("gone", 2))

    def test_remembers_none_until_expiry(self):
        times, calls = [3], []
        cached = memoize(calls.append, Cache(lambda: times[-1]), ttl=5)
        for now in (3, 7, 8):
            times.append(now)
            cached("x")
        self.assertEqual(calls, ["x", "x"])
