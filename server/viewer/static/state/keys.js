// The keyboard. An element with data-key is pressed by that key, and j and k walk those with data-row.

import { isOnScreen } from "./place.js";

export function listenToKeys() {
  document.addEventListener("keydown", (event) => {
    // AltGr, which many layouts need for brackets, reads as Ctrl and Alt together.
    if (event.metaKey || (event.ctrlKey && !event.altKey) || event.isComposing) return;
    if (document.querySelector("dialog[open]")) return;
    const box = document.getElementById("query");
    const act = event.target === box ? inSearchBox(event.key, box) : elsewhere(event, box);
    if (!act) return;
    event.preventDefault();
    act();
  });
}

function inSearchBox(key, box) {
  if (key === "ArrowDown" || key === "Enter") return () => walk(1);
  if (key === "Escape") return () => box.blur();
}

function elsewhere({ key, target }, box) {
  if (target.matches("input:not([type=checkbox]), select")) return;
  const isOnRow = target.matches("[data-row]");
  if (key === "/") return () => enter(box);
  if (key === "j" || (isOnRow && key === "ArrowDown")) return () => walk(1);
  if (key === "k" || (isOnRow && key === "ArrowUp")) return () => walk(-1);
  const owner = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === key);
  return owner && (() => owner.click());
}

function enter(box) {
  box.focus();
  box.select();
}

// From the focus if that is in a row on the screen, else from the top of the screen.
function walk(direction) {
  const [rows, focused] = [[...document.querySelectorAll("[data-row]")], document.activeElement];
  const side = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const isAhead = (row) => focused.compareDocumentPosition(row) & side;
  const ahead = direction > 0 ? rows.find(isAhead) : rows.findLast(isAhead);
  const row = focused.closest("li") && isOnScreen(focused) ? ahead : (rows.find(isOnScreen) ?? ahead);
  row?.focus({ preventScroll: true });
  row?.scrollIntoView({ block: "nearest" });
}
