// Shows the page that the address names.

import { addressOf, current, go } from "./address.js";
import { get, signIn } from "./api.js";
import { setChildren } from "./dom.js";
import { hintPage } from "./hint.js";
import { listenToKeys } from "./keys.js";
import { ledgerPage } from "./ledger.js";
import { notesPage } from "./notes.js";
import { searchAsTyped, searchPage, showQuery } from "./search.js";
import { threadsPage } from "./threads.js";
import { timelinePage } from "./timeline.js";
import { empty } from "./widgets.js";

const PAGES = new Map([
  ["", threadsPage],
  ["search", searchPage],
  ["timeline", timelinePage],
  ["hint", hintPage],
  ["notes", notesPage],
  ["ledger", ledgerPage],
  ["item", findItem],
]);

const main = document.getElementById("page");
const box = document.getElementById("query");
let latest = 0;
let shownPlace;

async function findItem({ id }) {
  const [address, { thread, window }] = [location.hash, await get("item", { id })];
  if (location.hash === address) go(addressOf("timeline", { thread, window, item: id }), { replace: true });
}

async function build() {
  try {
    await signIn();
    const { page, query } = current();
    return await (PAGES.get(page) ?? threadsPage)(query);
  } catch (error) {
    return empty("Nothing to show", error.message);
  }
}

// The old page stays until the new one is whole, and a slow answer never replaces a later one.
async function show() {
  const turn = ++latest;
  main.ariaBusy = "true";
  const content = await build();
  if (turn !== latest) return;
  const { page, query } = current();
  const [focused, place] = [document.activeElement, `${page} ${query.thread}`];
  setChildren(main, content);
  main.ariaBusy = null;
  showQuery(box);
  document.title = [main.querySelector("h1")?.textContent, "Rethread"].filter(Boolean).join(" · ");
  if (place !== shownPlace) scrollTo(0, 0);
  shownPlace = place;
  if (focused !== box) placeFocus(focused.id);
}

// On what the address points at, else on the control that had it, else on the heading.
function placeFocus(id) {
  const target = main.querySelector("[data-target]");
  const kept = id && main.querySelector(`#${CSS.escape(id)}:not(a:not([href]))`);
  (target || kept || main.querySelector("h1"))?.focus({ preventScroll: true });
  (target?.closest("li").querySelector("mark") ?? target)?.scrollIntoView({ block: "center" });
}

listenToKeys(box);
searchAsTyped(box);
addEventListener("hashchange", show);
show();
