const pad = (number) => String(number).padStart(2, "0");

function addMonths(date, count) {
  const [year, month, day] = date.split("-").map(Number);
  const moved = new Date(Date.UTC(year, month - 1 + count, day));
  return `${moved.getUTCFullYear()}-${pad(moved.getUTCMonth() + 1)}-${pad(moved.getUTCDate())}`;
}

module.exports = { addMonths };
