// A morning's review, from the first screen to signing out.
const assert = require("node:assert/strict");
const fs = require("node:fs");
const { given, signedIn } = require("./person.cjs");

const { jobs, view } = given;

async function answerLate(person) {
  const { page } = person;
  assert.deepEqual(await page.locator(".counts b").allInnerTexts(), ["1", "2", "1"]);
  await page.locator("#stopped").getByText("test_several").waitFor();
  await person.look("front");
  await person.type(page.getByLabel(person.say("Your answer")), given.answer);
  await person.follow(person.button("Answer"));
  for (const words of [person.say("Made before your answer"), given.assumption, given.answer]) {
    await page.locator("#late").getByText(words, { exact: false }).waitFor();
  }
}

async function readTheJob(person) {
  const { page } = person;
  await page.locator("#account").getByText(given.summary).waitFor();
  await page.locator("#tests-fixed").getByText("test_several").waitFor();
  await page.locator("#tests-proven").getByText("test_gold").waitFor();
  await person.press(page.locator("#spec > summary"));
  await page.getByText("Keep the signature of total.").waitFor();
  await page.locator("#branch").getByText("main").waitFor();

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    person.press(person.link("Download the patch")),
  ]);
  assert.match(fs.readFileSync(await download.path(), "utf8"), /^\+ {4}return price \* count$/m);
  await page.locator("[data-path='ใบเสร็จ.md'] .add", { hasText: "<img src=x" }).waitFor();
  assert.equal(await page.locator("img").count(), 0);

  await person.press(page.locator(".event.output summary"));
  await page.locator(".event.output pre", { hasText: /\b3000\s+3001\b/ }).waitFor();
}

async function reviseFromAComment(person) {
  const { page } = person;
  await person.press(page.locator(".file-list").getByRole("link", { name: "shop/price.py" }));
  const file = page.locator("[data-path='shop/price.py']");
  await file.locator(".add .keyword", { hasText: "return" }).waitFor();
  const number = file.locator(".add > button");
  if (view.input === "keyboard") {
    await page.keyboard.press("Tab");
    await person.reach(number, "ArrowDown");
  }
  await person.press(number);
  await page.keyboard.insertText(given.comment);
  await page.reload();
  assert.equal(await file.locator("textarea").inputValue(), given.comment);
  await person.look("job");

  await person.follow(person.button("Revise"));
  // No reload from here: the page must follow the job by itself.
  await page.locator("h1 .done").waitFor();
  await page.locator("[data-path='shop/limits.py']").waitFor();
  await page.locator("#related").getByRole("link", { name: jobs.passed }).waitFor();
  assert.equal(await page.locator("#late").count(), 0);
  await person.follow(person.button("Mark as seen"));
}

async function accept(person) {
  const { page } = person;
  await person.follow(page.locator(`#row-${jobs.doubted} a`));
  await page.locator("#objection").getByText("prints none").waitFor();
  await person.look("objection");
  await person.press(person.button("Accept"));
  await page.locator("h1").getByText(person.say("accepted")).waitFor();
}

async function clearTheRest(person) {
  const { page } = person;
  await person.follow(person.link("Needs you"));
  await person.follow(page.locator(`#row-${jobs.waiting} a`));
  await person.press(person.button("Cancel now"));
  await page.locator("h1 .cancelled").waitFor();

  await person.follow(person.link("All jobs"));
  for (const job of [jobs.failed, jobs.passed]) await person.press(page.locator(`[value=${job}]`));
  await person.look("list");
  await person.press(person.button("Mark as seen"));
  await page.locator("#several").waitFor({ state: "hidden" });

  await person.type(page.getByRole("searchbox"), given.search);
  await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  // The job and its revision.
  assert.equal(await page.locator(".rows > li").count(), 2);
  await person.follow(person.link("Needs you"));
  await page.locator("#all-clear").waitFor();
}

async function queueAGoal(person) {
  const { page } = person;
  await person.follow(person.link("New goal", page.locator("header")));
  await person.type(page.locator("#goal-text"), given.comment);
  await person.look("goal");
  await person.follow(person.button("Queue it"));
  await page.locator("h1", { hasText: given.comment }).waitFor();
  await page.locator("h1 .done").waitFor();
}

async function comeBackAndLeave(person, site) {
  const { page } = person;
  const [cookie] = await page.context().cookies();
  assert.equal(cookie.secure, site.startsWith("https:"));
  // The first is a notification's link.
  await page.goto(`${site}/job/${jobs.failed}`);
  await page.locator("#tests-failing").waitFor();
  await person.look("failed");
  await page.goto(`${site}/runs`);
  await page.locator("#runs").waitFor();
  await page.goto(site);
  await page.locator(".counts").waitFor();

  // Signing out also ends the session of the first link.
  const first = page.url();
  await page.goto(given.secondLink);
  await person.follow(person.button("Sign out"));
  while ((await page.evaluate(async (it) => (await fetch(it)).status, first)) !== 401);
  await page.goto(`${site}/job/${jobs.failed}`);
  await page.getByText("agentloop ctl open").first().waitFor();
  await person.look("signed-out");
}

signedIn(async (person, site) => {
  await answerLate(person);
  await readTheJob(person);
  await reviseFromAComment(person);
  await accept(person);
  await clearTheRest(person);
  await queueAGoal(person);
  await comeBackAndLeave(person, site);
});
