// Keeps the page current by fetching it again and swapping the parts that changed.
"use strict";

const served = new Map();
const liveParts = (page) => [...page.querySelectorAll("[data-live]")];

function showLocalTimes() {
  for (const time of document.querySelectorAll("time")) {
    const style = "clock" in time.dataset
      ? { timeStyle: "medium" }
      : { dateStyle: "medium", timeStyle: "short" };
    time.textContent = new Date(time.dateTime).toLocaleString([], { ...style, hour12: false });
  }
}

function isInUse(part) {
  const isTypedIn = (field) => field.value || field === document.activeElement;
  const selection = getSelection();
  const hasSelection = !selection.isCollapsed && selection.containsNode(part, true);
  return hasSelection || [...part.querySelectorAll("textarea")].some(isTypedIn);
}

async function refresh() {
  const response = await fetch(location.href);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const fresh of liveParts(page)) {
    const shown = document.getElementById(fresh.id);
    if (served.get(fresh.id) === fresh.innerHTML || isInUse(shown)) continue;
    served.set(fresh.id, fresh.innerHTML);
    for (const { id } of shown.querySelectorAll("details[open]")) {
      page.getElementById(id)?.setAttribute("open", "");
    }
    shown.replaceWith(fresh);
  }
  showLocalTimes();
}

async function keepCurrent() {
  if (!document.hidden) {
    document.getElementById("offline").hidden = await refresh().then(() => true, () => false);
  }
  setTimeout(keepCurrent, 1000);
}

for (const part of liveParts(document)) served.set(part.id, part.innerHTML);
showLocalTimes();
if (served.size) setTimeout(keepCurrent, 1000);
