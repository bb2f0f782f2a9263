function parseLine(line) {
  return line.split(",").map((field) => field.replace(/^"|"$/g, ""));
}

module.exports = { parseLine };
