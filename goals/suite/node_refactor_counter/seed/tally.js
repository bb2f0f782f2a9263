const counts = new Map();

function add(key, amount = 1) {
  counts.set(key, (counts.get(key) ?? 0) + amount);
  return counts.get(key);
}

function top(limit = 3) {
  return [...counts].sort((a, b) => b[1] - a[1]).slice(0, limit).map(([key]) => key);
}

module.exports = { add, top };
