// A window's items, a page at a time. Messages stand open; the rest is one line until it is opened.

import { get } from "./api.js";
import { h, setChildren } from "./dom.js";
import { clock, number, size, when } from "./format.js";
import { marked, plain } from "./text.js";
import { action, badge, caveat, complain, empty } from "./widgets.js";

const LEAD_CHARACTERS = 20_000; // how much is shown before a match that lies deep in a long item

// `item` is the one to open, and `start` and `end` the stretch of it to mark.
export async function itemList({ thread, window, show, item: target, start, end }) {
  const query = { thread, window, show };
  const page = await get("items", { ...query, around: target });
  if (!page.items.length)
    return empty("No items", show ? "This window has none of that kind." : "This window is empty.");
  const row = (item) => itemRow(item, item.id === Number(target) && [Number(start ?? 0), Number(end ?? 0)]);
  const list = h("ol", { class: "card rows items" }, await Promise.all(page.items.map(row)));

  function pager(label, isLater) {
    async function extend(button) {
      const edge = isLater ? { after: list.lastChild.dataset.id } : { before: list.firstChild.dataset.id };
      const next = await get("items", { ...query, ...edge });
      const rows = await Promise.all(next.items.map(row));
      list[isLater ? "append" : "prepend"](...rows);
      if (!(isLater ? next.has_later : next.has_earlier)) button.remove();
      rows
        .at(isLater ? 0 : -1)
        ?.querySelector("summary")
        .focus();
    }
    return action(label, extend, { class: "more", "data-row": true });
  }
  return [
    page.has_earlier && pager("Show earlier items", false),
    list,
    page.has_later && pager("Show later items", true),
  ];
}

async function itemRow(item, match) {
  const isProse = !["call", "result", "hint"].includes(item.kind);
  const isSpoken = item.kind === "message" && ["user", "assistant"].includes(item.role);
  const body = h("div", { class: "text" });
  const textBlock = (content) => h("div", { class: `stored ${isProse ? "" : "code"}` }, content);

  async function showPart(offset) {
    const part = await get("item", { id: item.id, offset });
    const marks =
      match && match[0] < match[1] && offset <= match[0] && match[0] < part.end ? [match.map((at) => at - offset)] : [];
    const isPartial = offset > 0 || part.end < part.length;
    const turn = (label, to) => action(label, () => showPart(to).then(() => summary.focus()));
    setChildren(
      body,
      textBlock(marked(part.text, marks)),
      isPartial &&
        h(
          "p",
          { class: "parts" },
          `Characters ${number(offset)} to ${number(part.end)} of ${number(part.length)}`,
          part.previous !== null && turn("Previous part", part.previous),
          part.end < part.length && turn("Next part", part.end),
        ),
    );
  }

  const showAll = () => showPart(0).then(() => summary.focus({ preventScroll: true }));
  const summary = itemSummary(item, isSpoken, Boolean(match));
  const details = h("details", { open: isSpoken || Boolean(match) }, summary, body);
  if (match) {
    await showPart(Math.max(match[0] - LEAD_CHARACTERS, 0));
  } else if (isSpoken) {
    const text = plain(item.text).trim();
    setChildren(
      body,
      textBlock(item.is_cut ? `${text}…` : text),
      item.is_cut && action(`Show all ${size(item.size)}`, showAll),
    );
  } else {
    details.addEventListener("toggle", () => showPart(0).catch(complain), { once: true });
  }
  const classes = [isSpoken ? item.role : "work", item.rewound && "rewound", match && "target"];
  return h("li", { class: classes.filter(Boolean).join(" "), "data-id": item.id }, details, caveat(item.caveat));
}

function itemSummary(item, isSpoken, isTarget) {
  const name = { message: item.role, call: item.tool?.split("__").at(-1) }[item.kind] ?? item.kind;
  return h(
    "summary",
    { "data-row": true, "data-target": isTarget, title: item.label },
    h("span", { class: `who ${item.kind}` }, name),
    item.failed && badge("failed", "bad"),
    item.rewound && badge("rewound"),
    h(
      "span",
      { class: `preview ${isSpoken || item.kind === "thinking" ? "" : "code"}` },
      plain(item.text.slice(0, 300)),
    ),
    h("time", { title: when(item.at) }, clock(item.at)),
    h("span", { class: "number" }, `#${item.id}`),
  );
}
