def memoize(function, cache):
    def cached(*args):
        value = cache.get(args)
        if value is None:
            value = function(*args)
            cache.put(args, value)
        return value

    return cached
