const SECONDS = { s: 1, m: 60, h: 3600 };

/** The number of seconds in a duration. */
function parseDuration(text) {
  const [, amount, unit] = /(\d+)([smh])/.exec(text);
  return amount * SECONDS[unit];
}

module.exports = { parseDuration };
