// An open page while things change under it. What it prints tells the test to make them change.
const assert = require("node:assert/strict");
const { given, signedIn } = require("./person.cjs");

const { jobs } = given;
const box = (page, job, question) => page.locator(`#answer-${job}-${question}-text`);

async function signInAgainInAnotherTab({ page }) {
  await page.context().clearCookies();
  await page.locator("#signed-out").waitFor();
  const otherTab = await page.context().newPage();
  await Promise.all([page.waitForEvent("load"), otherTab.goto(given.secondLink)]);
  assert.equal(page.url(), otherTab.url());
  await otherTab.close();
}

async function tickAll({ page }) {
  const all = page.locator("#stopped [data-ticks-all]");
  const one = page.locator(`[value=${jobs.failed}]`);
  await all.check();
  assert.ok(await one.isChecked());
  await one.uncheck();
  assert.ok(!(await all.isChecked()));
}

async function answerOneOfTwo(person) {
  const { page } = person;
  await box(page, jobs.running, 1).fill("Dollars");
  const otherTab = await page.context().newPage();
  await otherTab.goto(page.url());
  await box(otherTab, jobs.running, 2).fill("Half a thought");
  await box(page, jobs.running, 2).fill("None");
  await person.button("Answer", page.locator(`#asked-${jobs.running}-2`)).click();
  await box(page, jobs.running, 2).waitFor({ state: "detached" });
  await otherTab.locator("#refusal").getByText("Half a thought").waitFor();
  await otherTab.close();
  assert.equal(await box(page, jobs.running, 1).inputValue(), "Dollars");
}

async function typeThroughARefresh(person) {
  const { page } = person;
  await page.locator(`#row-${jobs.running} a`).click();
  assert.equal(await box(page, jobs.running, 1).inputValue(), "Dollars");
  await person.button("Hold").click();
  await person.button("Resume").click();
  await person.button("Hold").waitFor();
  await person.look("running");

  await page.locator(".event.call summary").first().click();
  const prompt = page.locator(".event.call pre").first();
  await prompt.evaluate((it) => it.scrollTo(0, 120));
  await box(page, jobs.running, 1).focus();
  await page.keyboard.press("End");
  const top = () => box(page, jobs.running, 1).evaluate((it) => it.getBoundingClientRect().top);
  await box(page, jobs.running, 1).evaluate((it) => it.scrollIntoView());
  const before = await top();
  console.error("let the job end");
  await page.locator("h1 .done").waitFor();
  await page.keyboard.type(" and baht");
  assert.equal(await box(page, jobs.running, 1).inputValue(), "Dollars and baht");
  assert.equal(await prompt.evaluate((it) => it.scrollTop), 120);
  assert.ok(Math.abs((await top()) - before) < 2, `it moved from ${before} to ${await top()}`);
}

async function readALargeChange({ page }) {
  assert.equal(await page.locator(".file-list li").count(), 41);
  await page.locator(".file-list").getByText("shop/price.py").click();
  await page.locator("[data-path='shop/price.py'] .add").waitFor();
  const first = page.locator("#file-0");
  await first.getByText("Show more lines (100 left)").click();
  await first.locator(".line").nth(399).waitFor();
  await page.locator(".next-files").evaluate((it) => it.scrollIntoView({ block: "end" }));
  await page.locator("#file-1").waitFor();
}

async function sitOutARestart(person) {
  const { page } = person;
  console.error("stop the service");
  await page.locator("#offline").waitFor();
  await person.button("Answer", page.locator("#question-1")).click();
  await page.locator("body:not(.sending)").waitFor();
  console.error("start the service");
  await page.locator("#offline").waitFor({ state: "hidden" });
  await person.button("Answer", page.locator("#question-1")).click();
  await page.locator("#late").getByText("Dollars and baht").waitFor();
}

async function tapTwiceOnASlowLink(person, site) {
  const { page } = person;
  await page.goto(`${site}/job/${jobs.waiting}`);
  await person.button("Hold").dblclick();
  await page.locator("h1 .held").waitFor();
  assert.doesNotMatch(await page.locator("main").innerText(), /held held|resumed/);

  await page.goto(`${site}/job/${jobs.failed}`);
  const place = await person.button("Retry").boundingBox();
  const network = await page.context().newCDPSession(page);
  const slow = { offline: false, latency: 200, downloadThroughput: -1, uploadThroughput: -1 };
  await network.send("Network.emulateNetworkConditions", slow);
  await page.mouse.click(place.x + 5, place.y + 5);
  await page.mouse.click(place.x + 5, place.y + 5);
  await page.locator("#related").getByRole("link", { name: jobs.failed }).waitFor();
}

async function beRefused(person, site) {
  const { page } = person;
  await page.goto(`${site}/job/${jobs.failed}`);
  await person.button("Revise").click();
  await page.locator("#refusal").getByText("needs some text").waitFor();
  await person.look("refused");
  await person.button("Mark as unseen").click();
  await person.button("Mark as seen").waitFor();

  await page.getByRole("button", { name: "ภาษาไทย" }).click();
  await page.locator("html[lang=th] #related").waitFor();
}

signedIn(async (person, site) => {
  await signInAgainInAnotherTab(person);
  await tickAll(person);
  await answerOneOfTwo(person);
  await typeThroughARefresh(person);
  await readALargeChange(person);
  await sitOutARestart(person);
  await tapTwiceOnASlowLink(person, site);
  await beRefused(person, site);
});
