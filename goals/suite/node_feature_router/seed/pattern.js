/** Returns the parameters of a path that fits the pattern, or null. */
function match(pattern, path) {
  return pattern === path ? {} : null;
}

module.exports = { match };
