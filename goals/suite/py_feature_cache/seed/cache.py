class Cache:
    def __init__(self, clock):
        """clock is a function that returns the time in seconds."""
        self.clock = clock
        self.entries = {}

    def put(self, key, value):
        self.entries[key] = value

    def get(self, key, default=None):
        return self.entries.get(key, default)

    def __len__(self):
        return len(self.entries)
