// A person at a browser, with a mouse, a finger or only a keyboard.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const path = require("node:path");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const given = JSON.parse(process.argv[2]);
const { view } = given;

const thai = new Map();
const translations = path.join(__dirname, "../../../coordinator/templates/thai.toml");
for (const line of fs.readFileSync(translations, "utf8").split("\n")) {
  if (line.startsWith('"')) thai.set(...line.split(" = ").map((side) => JSON.parse(side)));
}

class Person {
  constructor(page) {
    this.page = page;
  }

  say(english) {
    return view.language === "th" ? thai.get(english) : english;
  }

  button(english, within = this.page) {
    return within.getByRole("button", { name: this.say(english), exact: true });
  }

  link(english, within = this.page) {
    return within.getByRole("link", { name: this.say(english), exact: true });
  }

  /** Presses a key until the focus is on the element. */
  async reach(locator, key = "Tab") {
    const element = await locator.elementHandle();
    for (let presses = 0; presses < 300; presses++) {
      if (await element.evaluate((it) => it === document.activeElement)) return;
      await this.page.keyboard.press(key);
    }
    assert.fail(`${key} does not lead to ${locator}`);
  }

  async press(locator) {
    if (view.input === "mouse") return locator.click();
    if (view.input === "touch") return locator.tap();
    await this.reach(locator);
    const isBox = (await locator.getAttribute("type")) === "checkbox";
    await this.page.keyboard.press(isBox ? "Space" : "Enter");
  }

  /** Presses something that leads to another page, and waits for that. */
  async follow(locator) {
    await Promise.all([this.page.waitForEvent("load"), this.press(locator)]);
  }

  async type(locator, text) {
    await (view.input === "keyboard" ? this.reach(locator) : this.press(locator));
    await this.page.keyboard.insertText(text);
    const isClipped = await locator.evaluate((field) => field.scrollHeight > field.clientHeight);
    assert.ok(!isClipped, `${text} does not fit its field`);
  }

  /** Holds the screen to its width, and to the rules of accessibility, contrast among them. */
  async look(name) {
    const { page } = this;
    const width = await page.evaluate(() => document.documentElement.scrollWidth);
    if (process.env.SCREENSHOTS) {
      const file = [name, ...Object.values(view)].join("-");
      await page.evaluate(() => window.scrollTo(0, 0));
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${file}.png`, fullPage: true });
    }
    assert.ok(width <= view.width, `${name} scrolls sideways`);
    await page.evaluate(axe.source);
    const options = { runOnly: ["wcag2a", "wcag2aa"], preload: false };
    const { violations } = await page.evaluate((it) => window.axe.run(it), options);
    const faults = violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`);
    assert.deepEqual(faults, [], name);
  }
}

/** Runs `visit` in a browser that has followed the sign-in link. */
async function signedIn(visit) {
  const args = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP loop.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ];
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  const context = await browser.newContext({
    viewport: { width: view.width, height: 740 },
    locale: view.language,
    colorScheme: view.colours,
    hasTouch: view.input === "touch",
    isMobile: view.input === "touch",
    // The proxy's certificate is the test's own.
    ignoreHTTPSErrors: true,
  });
  context.setDefaultTimeout(90_000);
  const page = await context.newPage();
  const site = new URL(given.link).origin;
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (line) => line.text().includes("Content Security") && problems.push(line.text()));
  page.on("request", (request) => request.url().startsWith(site) || problems.push(request.url()));
  try {
    await page.goto(given.link);
    await visit(new Person(page), site);
    assert.deepEqual(problems, []);
  } catch (error) {
    console.error(error, problems, await page.locator("body").innerText());
    process.exitCode = 1;
  }
  await browser.close();
}

module.exports = { given, signedIn };
