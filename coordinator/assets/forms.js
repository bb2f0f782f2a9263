// Sends a verb without leaving the page, and keeps what was typed until it has arrived.
"use strict";

/* global main, byId, parsePage, showPage, showAlert, pauseRefreshing */

let isSending = false;

/** @param {HTMLTextAreaElement} field */
const draftKey = (field) => `draft ${field.id}`;

function restoreDrafts() {
  for (const field of main.querySelectorAll("textarea")) {
    const draft = field.id && sessionStorage.getItem(draftKey(field));
    if (!draft || field.value) continue;
    field.value = draft;
    field.closest("details")?.setAttribute("open", "");
  }
}

/** @type {HTMLTextAreaElement | null} */
let lastTypedIn = null;

/** A question's box goes when someone else answers it. */
function rescueDraft() {
  if (!lastTypedIn?.value || document.getElementById(lastTypedIn.id)) return;
  showRefusal(`${byId("refusal").dataset.overtaken}\n${lastTypedIn.value}`);
  lastTypedIn = null;
}

/** @param {Element} tickAll */
function boxesOf(tickAll) {
  const inputs = [...(tickAll.closest("section")?.querySelectorAll("input") ?? [])];
  return inputs.filter((input) => input.type === "checkbox" && input !== tickAll);
}

function matchTickAll() {
  for (const input of main.querySelectorAll("input")) {
    if ("ticksAll" in input.dataset) input.checked = boxesOf(input).every((box) => box.checked);
  }
}

/** @param {HTMLFormElement} form */
function forgetInput(form) {
  for (const field of form.querySelectorAll("textarea")) sessionStorage.removeItem(draftKey(field));
  form.dispatchEvent(new Event("sent", { bubbles: true }));
  form.reset();
  for (const details of main.querySelectorAll(".confirm")) details.removeAttribute("open");
}

/** @param {string} message Empty to take the last one away. */
function showRefusal(message) {
  const refusal = byId("refusal");
  /** @type {HTMLElement} */ (refusal.firstElementChild).textContent = message;
  refusal.hidden = !message;
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function send(form, button) {
  const address = button?.getAttribute("formaction") ?? form.action;
  const fields = /** @type {string[][]} */ ([...new FormData(form, button)]);
  const response = await fetch(address, { method: "POST", body: new URLSearchParams(fields) });
  const page = await parsePage(response);
  if (response.status === 401) return showAlert("signed-out");
  if (!response.ok) {
    const problem = page.getElementById("problem");
    // Otherwise a proxy has answered, in place of the service.
    if (!problem) throw new Error(response.statusText);
    return showRefusal(problem.textContent ?? "");
  }
  forgetInput(form);
  if (response.url === location.href.split("#")[0]) return showPage(page);
  location.assign(response.url);
}

main.addEventListener("submit", async (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target);
  if (!("verb" in form.dataset)) return;
  event.preventDefault();
  if (isSending) return;
  isSending = true;
  showRefusal("");
  document.body.classList.add("sending");
  await pauseRefreshing(() => send(form, event.submitter).catch(() => showAlert("offline")));
  document.body.classList.remove("sending");
  isSending = false;
});

// By the second half of a double click, another button may be in the same place.
main.addEventListener("click", (event) => {
  const isSubmit = event.target instanceof HTMLButtonElement && event.target.type === "submit";
  if (isSubmit && event.detail > 1) event.preventDefault();
});

main.addEventListener("input", ({ target }) => {
  if (target instanceof HTMLTextAreaElement && target.id) {
    sessionStorage.setItem(draftKey(target), target.value);
    lastTypedIn = target;
  }
  if (target instanceof HTMLInputElement) {
    if ("ticksAll" in target.dataset) {
      for (const box of boxesOf(target)) box.checked = target.checked;
    }
    matchTickAll();
  }
});

main.addEventListener("keydown", ({ target, key, ctrlKey, metaKey }) => {
  if (target instanceof HTMLTextAreaElement && key === "Enter" && (ctrlKey || metaKey)) {
    target.form?.requestSubmit();
  }
});

byId("refusal").lastElementChild?.addEventListener("click", () => showRefusal(""));
for (const follow of [restoreDrafts, rescueDraft, matchTickAll]) {
  document.addEventListener("shown", follow);
}
restoreDrafts();
