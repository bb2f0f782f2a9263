const MONTHS = ["ม.ค.", "ก.พ.", "มี.ค.", "เม.ย.", "พ.ค.", "มิ.ย.", "ก.ค.", "ส.ค.", "ก.ย.", "ต.ค.", "พ.ย.", "ธ.ค."];

function parseThaiDate(text) {
  const [day, name, year] = text.split(" ");
  const date = new Date(Date.UTC(Number(year) - 543, MONTHS.indexOf(name), Number(day)));
  return date.toISOString().slice(0, 10);
}

module.exports = { parseThaiDate };
