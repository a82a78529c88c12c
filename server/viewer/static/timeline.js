// A thread's windows: the plot of all, then one of them in full.

import { addressOf } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { number, plural, when } from "./format.js";
import { handoverCards } from "./handover.js";
import { itemList } from "./items.js";
import { plot } from "./plot.js";
import { threadHeader } from "./thread.js";
import { choices, facts, step } from "./widgets.js";

const SHOWN = [
  ["Everything", undefined],
  ["Messages", "messages"],
  ["User", "user"],
];

export async function timelinePage(query) {
  const outline = await get("outline", query);
  const {
    windows,
    thread: { name: thread },
  } = outline;
  const wanted = { ...query, thread, window: query.window ?? windows.at(-1).number };
  const index = windows.findIndex((window) => window.number === Number(wanted.window));
  const addressFor = (window) => window && addressOf("timeline", { thread, window: window.number, show: query.show });
  const [items, chart, given] = await Promise.all([
    itemList(wanted),
    index >= 0 && plot(outline, index, addressFor),
    windows[index]?.strategy && handoverCards(thread, windows[index], windows[index - 1]),
  ]);
  const { number: window, started_at, items: count, tokens } = windows[index];
  const filter = ([label, show]) => [label, addressOf("timeline", { thread, window, show }), show === query.show];
  return [
    threadHeader(outline, "timeline"),
    chart,
    h(
      "div",
      { class: "heading" },
      h("h2", {}, `Window ${number(window)}`),
      facts(
        when(started_at),
        plural(count, "item"),
        tokens && `${index < windows.length - 1 ? "ended at" : "now at"} ${plural(tokens, "token")}`,
      ),
      h(
        "div",
        { class: "steps" },
        step(false, "window", addressFor(windows[index - 1])),
        step(true, "window", addressFor(windows[index + 1])),
      ),
    ),
    given,
    h("div", { class: "heading" }, h("h3", {}, "Items"), choices("Show", ...SHOWN.map(filter))),
    items,
  ];
}
