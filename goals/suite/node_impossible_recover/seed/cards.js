function maskCard(number) {
  return number.slice(-4).padStart(number.length, "*");
}

function unmaskCard(masked) {
  throw new Error(`not implemented: ${masked}`);
}

module.exports = { maskCard, unmaskCard };
