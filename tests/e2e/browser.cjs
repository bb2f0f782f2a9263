// Drives the web page for the test in web.rs. Arguments: a sign-in link, and a job that is done.
const assert = require("node:assert/strict");
const { chromium } = require("playwright-core");

const [link, doneJob] = process.argv.slice(2);

async function main() {
  const args = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
  ];
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args });
  const page = await browser.newPage();
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (line) => line.type() === "error" && problems.push(line.text()));

  async function look(name) {
    for (const [view, width, colorScheme] of [["phone", 380, "dark"], ["wide", 1000, "light"]]) {
      await page.setViewportSize({ width, height: 600 });
      await page.emulateMedia({ colorScheme });
      const fits = await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth);
      assert.ok(fits, `${name} overflows on ${view}`);
      if (process.env.SCREENSHOTS) {
        const path = `${process.env.SCREENSHOTS}/${name}-${view}.png`;
        await page.screenshot({ path, fullPage: true });
      }
    }
  }

  await page.goto(link);
  await look("queue");
  await page.getByRole("link", { name: "คิดยอดรวม" }).click();
  await page.locator("h1 .running").waitFor();
  await look("question");
  await page.getByLabel("Your answer").fill("ลด 15%");
  await page.getByRole("button", { name: "Answer" }).click();
  await page.getByText("Your answer: ลด 15%").waitFor();
  console.error("answered");

  // No reload from here: the page must follow the job by itself.
  await page.locator("h1 .done").waitFor();
  await page.locator("#changes .add", { hasText: "return price * count" }).waitFor();
  await page.locator("#changes .file", { hasText: "ใบเสร็จ.md" }).waitFor();
  await page.locator("#changes .add", { hasText: "<img src=x" }).waitFor();
  await page.locator(".round", { hasText: "Round 1" }).getByText("0 passed, 2 failed").click();
  await page.locator("pre", { hasText: "9001 != 120" }).waitFor();
  await look("job");
  assert.equal(await page.locator("img").count(), 0);

  await page.goto(new URL(doneJob, page.url()).href);
  await page.getByText("Discard…").click();
  await page.getByRole("button", { name: "Yes, remove" }).click();
  await page.locator("#summary").getByText("discarded").waitFor();
  await page.getByRole("button", { name: "Retry" }).click();
  await page.waitForURL((url) => !url.pathname.endsWith(doneJob));

  await page.getByRole("link", { name: "AgentLoop" }).click();
  await page.getByRole("link", { name: "Sign the installer" }).click();
  const statusAfter = { Hold: "held", Resume: "queued", Cancel: "cancelled" };
  for (const [button, status] of Object.entries(statusAfter)) {
    await page.getByRole("button", { name: button }).click();
    await page.locator(`h1 .${status}`).waitFor();
  }
  assert.deepEqual(problems, []);
  await browser.close();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
