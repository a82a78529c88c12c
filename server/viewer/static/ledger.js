// Goals and constraints. What the user does here counts as the user's word.

import { addressOf, refresh } from "./address.js";
import { get, post } from "./api.js";
import { h } from "./dom.js";
import { threadHeader } from "./thread.js";
import { action, ago, announce, badge, complain, empty, itemLink } from "./widgets.js";

const GROUPS = [
  ["In force", ["binding", "active"]],
  ["Ended", ["cancelled", "deferred", "done", "dropped"]],
];
const STATUSES = {
  active: ["goal", "good"],
  binding: ["constraint", "warning"],
  cancelled: ["cancelled", "bad"],
  deferred: ["deferred"],
  done: ["done"],
  dropped: ["lifted"],
};
const EVENTS = {
  add_goal: "Added",
  complete_goal: "Completed",
  cancel_goal: "Cancelled",
  defer_goal: "Deferred",
  restore_goal: "Restored",
  replace_solution: "Approach replaced",
  undo_implementation: "Work rolled back",
  update_constraint: "Set",
  drop_constraint: "Lifted",
};

export async function ledgerPage(query) {
  const [outline, entries] = await Promise.all([get("outline", query), get("ledger", query)]);

  async function decide(kind, target) {
    const entry = await post("decision", { thread: outline.thread.name, kind, target });
    announce(`${EVENTS[kind]} “${entry.name}”.`);
    refresh();
  }

  const groups = GROUPS.map(([title, statuses]) => {
    const rows = entries.filter((entry) => statuses.includes(entry.status)).map((entry) => entryRow(entry, decide));
    return (
      rows.length > 0 &&
      h("section", { class: "group", "aria-label": title }, h("h2", {}, title), h("ul", { class: "card rows" }, rows))
    );
  });
  const continuations = outline.children.filter((child) => child.relation === "continued");
  return [
    threadHeader(outline, "ledger"),
    h(
      "p",
      { class: "remark" },
      "Cancelling or restoring here counts as your word. The agent sees it in its next hint, and beside what it looks up.",
    ),
    continuations.length > 0 &&
      h(
        "p",
        { class: "caveat" },
        "A thread that continues this one has its own ledger from then on. To reach the agent there, open ",
        continuations.map((child, place) => [place > 0 && " or ", ledgerLink(child)]),
        ".",
      ),
    entries.length
      ? groups
      : empty("Nothing is recorded", "The agent records goals and constraints with `record_decision`."),
    cancelForm(decide),
  ];
}

function ledgerLink({ name, short_name }) {
  return h("a", { href: addressOf("ledger", { thread: name }) }, short_name);
}

function entryRow({ name, status, description, events }, decide) {
  // The first button keeps its id, and so the focus, when its goal moves to the other list.
  const button = (label, kind, place) => {
    const attributes = { id: `goal-${events[0].id}-${place}`, "aria-label": `${label} ${name}`, "data-row": true };
    return action(label, () => decide(kind, name), attributes);
  };
  const buttons = [
    ["cancelled", "deferred", "done"].includes(status) && ["Restore", "restore_goal"],
    ["active", "deferred"].includes(status) && ["Cancel", "cancel_goal"],
  ];
  return h(
    "li",
    { class: `decision ${status}` },
    h(
      "div",
      {},
      h("p", { class: "line" }, h("span", { class: "title stored" }, name), badge(...STATUSES[status])),
      description && h("p", { class: "stored" }, description),
      h(
        "ol",
        { class: "events" },
        events.map((event) => eventRow(event, description)),
      ),
    ),
    h(
      "div",
      { class: "buttons" },
      buttons.filter(Boolean).map(([label, kind], place) => button(label, kind, place)),
    ),
  );
}

function eventRow({ kind, text, at, by_user, source_item, source_words }, description) {
  const source = by_user ? " by you" : source_item ? [" on your message ", itemLink(source_item)] : " by the agent";
  return h(
    "li",
    {},
    [EVENTS[kind], source, ", ", ago(at)],
    text && text !== description && h("span", { class: "stored" }, `: ${text}`),
    source_words && h("span", { class: "stored" }, ` (it reports your words as “${source_words}”)`),
  );
}

// Agents record few of their goals, so the one to stop may not be listed.
function cancelForm(decide) {
  const input = h("input", {
    id: "unlisted",
    required: true,
    maxlength: 120,
    autocomplete: "off",
    placeholder: "A short name, such as redis cache",
  });
  function submit(event) {
    event.preventDefault();
    decide("cancel_goal", input.value).catch(complain);
  }
  const label = h("label", { for: "unlisted" }, "Cancel work that is not listed");
  return h("form", { class: "unlisted", on: { submit } }, label, input, h("button", {}, "Cancel it"));
}
