// What stands above every page of one thread.

import { addressOf } from "./address.js";
import { h } from "./dom.js";
import { plural, projectName } from "./format.js";
import { ago, caveat, facts, threadLink } from "./widgets.js";

const TABS = [
  ["timeline", "Timeline"],
  ["hint", "Hint"],
  ["notes", "Notes"],
  ["ledger", "Ledger"],
];
const PARENTS = { subagent: "Subagent of", fork: "Fork of", continued: "Continues", cleared: "Fresh start after" };

export function threadHeader({ thread, parent, children, windows, warning }, page) {
  const items = windows.reduce((sum, window) => sum + window.items, 0);
  const project = { href: addressOf("", { project: thread.project }), title: thread.project };
  return h(
    "header",
    { class: "thread-header" },
    h("p", { class: "crumbs" }, h("a", { href: "#/" }, "Threads"), " / ", h("a", project, projectName(thread.project))),
    h("h1", { class: "stored", tabindex: -1 }, thread.title),
    facts(
      h("code", { title: thread.name }, thread.short_name),
      thread.client,
      plural(items, "item"),
      ago(thread.updated_at),
    ),
    parent && h("p", { class: "relatives" }, `${PARENTS[thread.relation]} `, threadLink(parent)),
    children.length > 0 && offshoots(children),
    caveat(warning),
    h(
      "nav",
      { class: "tabs", "aria-label": "Thread" },
      TABS.map(([name, label], index) => {
        const href = addressOf(name, { thread: thread.name });
        return h(
          "a",
          { href, id: `tab-${name}`, "data-key": index + 1, "aria-current": name === page && "page" },
          label,
        );
      }),
    ),
  );
}

function offshoots(children) {
  const entry = (child) => h("li", {}, `${child.relation}: `, threadLink(child));
  const summary = h("summary", {}, `${plural(children.length, "thread")} started from this one`);
  return h("details", { class: "relatives" }, summary, h("ul", {}, children.map(entry)));
}
