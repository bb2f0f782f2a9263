// Makes what is shown match a fresh copy, with the least change. Nodes that stay keep their focus,
// their scroll and what was typed into them.
//
// An element whose `data-fixed` is the same in both is left alone, with all that is in it.
// One with `data-own` was added by a script, and stays.
"use strict";

/* exported morph */

/**
 * @param {Node} shown
 * @param {Node} fresh
 */
function morph(shown, fresh) {
  if (!(shown instanceof Element && fresh instanceof Element)) {
    if (shown.nodeValue !== fresh.nodeValue) shown.nodeValue = fresh.nodeValue;
    return;
  }
  const version = fresh.getAttribute("data-fixed");
  if (version !== null && version === shown.getAttribute("data-fixed")) return;
  morphAttributes(shown, fresh);
  if (version === null) morphChildren(shown, fresh);
  else shown.replaceChildren(...fresh.childNodes);
}

/**
 * @param {Element} shown
 * @param {Element} fresh
 */
function morphAttributes(shown, fresh) {
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // A person has opened or resized it.
    if (name === "open" || name === "style" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
}

/**
 * A child is matched by its id, or else by its tag and its order.
 * @param {Element} shown
 * @param {Element} fresh
 */
function morphChildren(shown, fresh) {
  /** @param {Node} node */
  const keyOf = (node) => `${node.nodeName} ${node instanceof Element ? node.id : ""}`;
  /** @param {Node} node */
  const isServed = (node) => !(node instanceof Element && node.hasAttribute("data-own"));
  const unmatched = Map.groupBy([...shown.childNodes].filter(isServed), keyOf);
  const wanted = [...fresh.childNodes].map((child) => {
    const match = unmatched.get(keyOf(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const gone of [...unmatched.values()].flat()) gone.remove();

  // Moving a node takes its focus away, so text is moved around elements and not the reverse.
  /** @type {Element | null} */
  let next = null;
  /** @type {Node | null} */
  let before = null;
  for (const node of wanted.reverse()) {
    if (node instanceof Element) {
      const isAhead = !next || node.compareDocumentPosition(next) & Node.DOCUMENT_POSITION_FOLLOWING;
      if (node.parentNode !== shown || !isAhead) shown.insertBefore(node, next);
      next = node;
    }
  }
  for (const node of wanted) {
    const isInPlace = node.parentNode === shown && node.nextSibling === before;
    if (!(node instanceof Element) && !isInPlace) shown.insertBefore(node, before);
    before = node;
  }
}
