// Keeps the page current, and says so when it cannot.
"use strict";

/* global morph */
/* exported main, byId, parsePage, showPage, showAlert, pauseRefreshing */

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

const main = byId("main");
/** What the server calls the page as it is shown. */
let shownTag = "";
/** An answer that was asked for before this rose is out of date. */
let actionsStarted = 0;
let actionsUnderWay = 0;

/** @param {Document} page */
function showLocalTimes(page) {
  const language = document.documentElement.lang === "th" ? "th" : undefined;
  const clock = new Intl.DateTimeFormat(language, { timeStyle: "medium", hourCycle: "h23" });
  const date = new Intl.DateTimeFormat(language, {
    dateStyle: "medium",
    timeStyle: "short",
    hourCycle: "h23",
  });
  for (const time of page.querySelectorAll("time")) {
    time.textContent = ("clock" in time.dataset ? clock : date).format(new Date(time.dateTime));
  }
}

/** @param {Response} response */
async function parsePage(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  showLocalTimes(page);
  return page;
}

/** @param {Document} page */
function showPage(page) {
  const anchor = scrollY > 0 ? lookedAt() : null;
  const top = anchor?.getBoundingClientRect().top ?? 0;
  morph(main, /** @type {HTMLElement} */ (page.getElementById("main")));
  document.dispatchEvent(new Event("shown"));
  if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
}

/** What should stay where it is in the window: what has the focus, or else what is in the middle. */
function lookedAt() {
  const focused = main.querySelector(":focus");
  const top = focused?.getBoundingClientRect().top ?? -1;
  const isInSight = top >= 0 && top < innerHeight;
  return isInSight ? focused : document.elementFromPoint(innerWidth / 2, innerHeight / 2);
}

/** @param {"offline" | "signed-out" | null} trouble */
function showAlert(trouble) {
  for (const id of ["offline", "signed-out"]) byId(id).hidden = id !== trouble;
  document.body.classList.toggle("stale", trouble !== null);
}

/** @param {() => Promise<void>} act */
async function pauseRefreshing(act) {
  actionsStarted += 1;
  actionsUnderWay += 1;
  try {
    await act();
  } finally {
    actionsUnderWay -= 1;
  }
}

async function refresh() {
  const startedAfter = actionsStarted;
  const response = await fetch(location.href, {
    headers: { "if-none-match": shownTag, "agentloop-once": main.dataset.once ?? "" },
    signal: AbortSignal.timeout(20_000),
  });
  if (response.status === 401) return showAlert("signed-out");
  if (response.status !== 304) {
    if (!response.ok) throw new Error(response.statusText);
    const page = await parsePage(response);
    if (startedAfter !== actionsStarted) return;
    showPage(page);
    shownTag = response.headers.get("etag") ?? "";
  }
  showAlert(null);
}

async function keepCurrent() {
  if (!document.hidden && actionsUnderWay === 0) await refresh().catch(() => showAlert("offline"));
  setTimeout(keepCurrent, 1000);
}

showLocalTimes(document);
if ("live" in document.body.dataset) setTimeout(keepCurrent, 1000);
