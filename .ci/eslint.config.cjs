// For the web page's scripts, and those that drive it in tests.
const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  {
    files: ["coordinator/assets/*.js"],
    languageOptions: { sourceType: "script", globals: globals.browser },
  },
  {
    files: ["tests/e2e/web/*.cjs"],
    languageOptions: { globals: { ...globals.node, ...globals.browser } },
  },
];
