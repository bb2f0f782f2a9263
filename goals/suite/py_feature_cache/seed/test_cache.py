import unittest

from cache import Cache
from memo import memoize


class CacheTest(unittest.TestCase):
    def test_expires(self):
        times = [0]
        cache = Cache(lambda: times[-1])
        cache.put("a", 1, ttl=10)
        self.assertEqual(cache.get("a"), 1)
        times.append(11)
        self.assertEqual(cache.get("a"), None)

    def test_memoize(self):
        self.assertEqual(memoize(abs, Cache(lambda: 0), ttl=5)(-2), 2)
