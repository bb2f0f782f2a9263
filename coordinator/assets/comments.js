// Comments on lines of the diff. Each is a pair of fields of the form that asks for a revision.
"use strict";

/* global main, byId */

/** The tab keeps them under this name, as pairs of a place and a text. */
const commentsKey = () => `comments ${byId("comments").dataset.fixed}`;
const canComment = () => document.getElementById("comment") !== null;

/**
 * Where a line is, in words that a model can find it by.
 * @param {Element} line
 */
function placeOf(line) {
  const path = line.closest("[data-path]")?.getAttribute("data-path");
  const which = line.classList.contains("del") ? "removed line" : "line";
  const code = [...(line.querySelector("code")?.textContent ?? "").trim()].slice(0, 200).join("");
  return `${path}, ${which} ${line.firstElementChild?.textContent}: ${code}`;
}

/** @param {Element} comment */
function fieldsOf(comment) {
  return {
    place: /** @type {HTMLInputElement} */ (comment.querySelector("input")),
    text: /** @type {HTMLTextAreaElement} */ (comment.querySelector("textarea")),
  };
}

const allComments = () => [...main.querySelectorAll(".line-comment")];

/**
 * @param {string} place
 * @param {string} text
 */
function newComment(place, text) {
  const template = /** @type {HTMLTemplateElement} */ (byId("comment"));
  const comment = /** @type {Element} */ (template.content.firstElementChild?.cloneNode(true));
  const fields = fieldsOf(comment);
  fields.place.value = place;
  fields.text.value = text;
  /** @type {Element} */ (comment.firstElementChild).textContent = place;
  return comment;
}

function saveComments() {
  const written = allComments().map(fieldsOf).filter(({ text }) => text.value.trim());
  const pairs = written.map(({ place, text }) => [place.value, text.value]);
  sessionStorage.setItem(commentsKey(), JSON.stringify(pairs));
  const count = byId("comment-count");
  count.textContent = pairs.length ? (count.dataset.fixed ?? "").replace("{}", `${pairs.length}`) : "";
}

/** One whose line is not on the page waits in the form, until its line comes. */
function placeComments() {
  if (!canComment()) return;
  /** @type {[string, string][]} */
  const saved = JSON.parse(sessionStorage.getItem(commentsKey()) ?? "[]");
  const shown = new Set(allComments().map((comment) => fieldsOf(comment).place.value));
  for (const [place, text] of saved) {
    if (!shown.has(place)) byId("comments").append(newComment(place, text));
  }
  const waiting = new Map([...byId("comments").children].map((it) => [fieldsOf(it).place.value, it]));
  for (const line of waiting.size ? main.querySelectorAll(".line") : []) {
    const comment = waiting.get(placeOf(line));
    if (comment) line.after(comment);
  }
  saveComments();
}

main.addEventListener("click", ({ target }) => {
  const line = target instanceof HTMLButtonElement && target.closest(".line");
  if (!line || !canComment()) return;
  if (!line.nextElementSibling?.matches(".line-comment")) line.after(newComment(placeOf(line), ""));
  fieldsOf(/** @type {Element} */ (line.nextElementSibling)).text.focus();
});

main.addEventListener("keydown", (event) => {
  const target = /** @type {HTMLElement} */ (event.target);
  const comment = target.closest(".line-comment");
  if (comment && event.key === "Escape") {
    comment.previousElementSibling?.querySelector("button")?.focus();
    if (!fieldsOf(comment).text.value.trim()) comment.remove();
  }
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 20, PageUp: -20 }[event.key];
  if (step && target.matches(".line > button")) {
    const numbers = [...main.querySelectorAll("[open] > .line > button, #part > .line > button")];
    const place = Math.max(0, Math.min(numbers.indexOf(target) + step, numbers.length - 1));
    /** @type {HTMLElement} */ (numbers[place]).focus();
    event.preventDefault();
  }
});

main.addEventListener("input", ({ target }) => {
  if (target instanceof Element && target.closest(".line-comment")) saveComments();
});

main.addEventListener("sent", ({ target }) => {
  if (target !== document.getElementById("revise")) return;
  for (const comment of allComments()) comment.remove();
  saveComments();
});

document.addEventListener("shown", placeComments);
placeComments();
