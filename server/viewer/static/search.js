// Search as you type.

import { addressOf, changed, current, go } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { field, menu, projectAndClient, toggle } from "./filters.js";
import { plural } from "./format.js";
import { marked } from "./text.js";
import { action, ago, badge, caveat, empty, facts } from "./widgets.js";

const PAUSE_MILLISECONDS = 80;
const ROLES = [
  [null, "Anything"],
  ["user", "User"],
  ["assistant", "Assistant"],
  ["tool", "Tool output"],
  ["system", "System"],
  ["note", "Notes"],
];
const PERIODS = [
  [null, "Any time"],
  ["1d", "Past day"],
  ["1w", "Past week"],
  ["1mo", "Past month"],
  ["1y", "Past year"],
];

let pause = null;

// A search starts out narrowed to what the page was showing: a thread, a project or a client.
export function searchAsTyped(box) {
  function search() {
    pause = null;
    const { page, query } = current();
    const scope = { thread: query.thread, project: query.project, client: query.client };
    if (page !== "search") return box.value.trim() && go(addressOf("search", { q: box.value, ...scope }));
    go(box.value.trim() ? changed({ q: box.value }) : addressOf(scope.thread ? "timeline" : "", scope), {
      replace: true,
    });
  }
  box.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(search, PAUSE_MILLISECONDS);
  });
}

export function showQuery(box) {
  const { q = "", thread } = current().query;
  box.placeholder = thread ? "Search this thread" : "Search history and notes";
  if (pause === null && box.value !== q) box.value = q;
}

export async function searchPage(query) {
  const [counts, results] = await Promise.all([
    get("counts"),
    // The filters stay on the page, since one of them may be what was refused.
    hitList(query).catch((error) => empty("Cannot search", error.message)),
  ]);
  const widen = { class: "chip", id: "widen", href: changed({ thread: null }), title: "Search every thread" };
  const filters = h(
    "div",
    { class: "filters" },
    query.thread
      ? h("a", widen, "In one thread ", h("span", { "aria-label": "(remove)" }, "×"))
      : projectAndClient(counts),
    menu("role", "Role", ROLES),
    menu("since", "Period", PERIODS),
    field("tool", "Any tool"),
    toggle("exact", "Exact"),
    toggle("recent", "Newest first"),
  );
  return [h("div", { class: "heading" }, h("h1", { tabindex: -1 }, "Search"), filters), results];
}

async function hitList(query) {
  let found = await get("search", query);
  const remark = found.remark && h("p", { class: "remark" }, found.remark);
  if (!found.hits.length) return [remark, empty("No match", "Try other words, or fewer filters.")];
  const list = h("ol", { class: "card rows" }, found.hits.map(hitRow));
  async function more(button) {
    found = await get("search", { ...query, cursor: found.cursor });
    const rows = found.hits.map(hitRow);
    list.append(...rows);
    rows[0]?.firstChild.focus();
    if (!found.cursor) button.remove();
  }
  return [remark, list, found.cursor && action("Show more", more, { class: "more", "data-row": true })];
}

function hitRow(hit) {
  const thread = hit.thread.name;
  const [start, end] = [hit.marks[0]?.[0] ?? 0, hit.marks.at(-1)?.[1] ?? 0].map((place) => hit.offset + place);
  const href = hit.id
    ? addressOf("timeline", { thread, window: hit.window, item: hit.id, start, end })
    : addressOf(hit.path ? "notes" : "ledger", { thread, path: hit.path });
  const link = h(
    "a",
    { class: "hit", href, "data-row": true },
    h(
      "p",
      { class: "line" },
      h("span", { class: "id" }, hit.id ? `#${hit.id}` : hit.path),
      badge(hit.label),
      ago(hit.at),
    ),
    h(
      "p",
      { class: `snippet stored ${/ (call|result)/.test(hit.label) ? "code" : ""}` },
      marked(hit.snippet, hit.marks),
    ),
    caveat(hit.caveat),
    facts(hit.thread.title, `window ${hit.window}`, hit.copies > 1 && plural(hit.copies - 1, "duplicate")),
  );
  return h("li", {}, link);
}
