// A link with `data-part` is replaced by the part that it leads to: when it is pressed, or with
// "in-sight" as soon as it can be seen.
"use strict";

/* global main, parsePage, showAlert */

/** @param {string} address */
async function fetchPart(address) {
  const page = await parsePage(await fetch(address));
  const part = page.getElementById("part");
  const problem = page.getElementById("problem");
  if (!part && !problem) throw new Error("the service has not answered");
  return part ? [...part.children] : [/** @type {Element} */ (problem)];
}

/** @param {HTMLAnchorElement} link */
async function loadPart(link) {
  if (link.ariaBusy) return;
  link.ariaBusy = "true";
  try {
    const part = await fetchPart(link.href);
    const hadFocus = link === document.activeElement;
    // A jump may have brought some of these files already.
    const fresh = part.filter((node) => !node.id || !document.getElementById(node.id));
    link.replaceWith(...fresh);
    if (hadFocus) focusOn(fresh[0]);
    document.dispatchEvent(new Event("shown"));
  } catch {
    showAlert("offline");
    link.ariaBusy = null;
  }
}

/** @param {Element | undefined} element */
function focusOn(element) {
  const target = element?.querySelector("summary, button") ?? element;
  if (target instanceof HTMLElement) target.focus({ preventScroll: true });
}

/**
 * Goes to a file of the list. One that has not come yet is fetched, and put in its order.
 * @param {HTMLAnchorElement} link
 */
async function jumpToFile(link) {
  const place = Number(new URL(link.href).searchParams.get("file"));
  if (!document.getElementById(`file-${place}`)) {
    const [file] = await fetchPart(link.href);
    const change = /** @type {Element} */ (link.closest("#change"));
    const later = [...change.querySelectorAll(".file")].find((it) => Number(it.id.slice(5)) > place);
    change.insertBefore(file, later ?? null);
    document.dispatchEvent(new Event("shown"));
  }
  const file = document.getElementById(`file-${place}`) ?? undefined;
  file?.scrollIntoView();
  focusOn(file);
}

const watcher = new IntersectionObserver((entries) => {
  for (const { isIntersecting, target } of entries) {
    // Whoever tabs to it is on their way past it.
    if (isIntersecting && target !== document.activeElement && !isPassing(target)) {
      loadPart(/** @type {HTMLAnchorElement} */ (target));
    }
  }
});

/**
 * More files above the middle of the window would push away what the person has come for.
 * @param {Element} link
 */
function isPassing(link) {
  return link.matches(".next-files") && link.getBoundingClientRect().top < innerHeight / 2;
}

function watchParts() {
  watcher.disconnect();
  for (const link of main.querySelectorAll("[data-part=in-sight]")) watcher.observe(link);
}

main.addEventListener("click", (event) => {
  const link = event.target;
  if (!(link instanceof HTMLAnchorElement) || event.ctrlKey || event.metaKey) return;
  if ("part" in link.dataset) {
    event.preventDefault();
    loadPart(link);
  } else if (link.closest(".file-list")) {
    event.preventDefault();
    jumpToFile(link).catch(() => showAlert("offline"));
  }
});

document.addEventListener("shown", watchParts);
watchParts();
