function heading(title) {
  return `<h1>${String(title).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;")}</h1>`;
}

module.exports = { heading };
