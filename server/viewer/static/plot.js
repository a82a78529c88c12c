// Tokens in use, window by window. Each window is a link, and each compaction the line between two.

import { get } from "./api.js";
import { h, svg } from "./dom.js";
import { compact, number, plural } from "./format.js";

const WINDOW_WIDTH = 72; // pixels that a window needs for its label
const MOST_WINDOWS = 12;

export async function plot({ thread, windows, context_window: limit }, index, addressFor) {
  const most = Math.max(2, Math.min(MOST_WINDOWS, Math.floor((innerWidth - 100) / WINDOW_WIDTH)));
  // In pages counted from the end, so that the plot stays still as one steps through it.
  const end = windows.length - most * Math.floor((windows.length - 1 - index) / most);
  const start = Math.max(end - most, 0);
  const shown = windows.slice(start, start + most);
  const curves = await get("curves", { thread: thread.name, first: shown[0].number, last: shown.at(-1).number });
  const peak = Math.max(1, ...curves.flatMap((curve) => curve.points.map((point) => point.tokens)));
  // A limit far above all use would flatten the curves.
  const showsLimit = limit > 0 && limit < 4 * peak;
  const top = 1.08 * Math.max(peak, showsLimit ? limit : 0);
  const readout = h("span", { class: "readout", "aria-hidden": "true" });
  const columns = shown.map((window, place) => {
    const attributes = { href: addressFor(window), "aria-current": window === windows[index] && "true" };
    return column(window, curves[place], top, attributes, readout);
  });
  const rule = (tokens, kind, label) =>
    h("div", { class: kind, style: { bottom: `${(100 * tokens) / top}%` } }, h("span", {}, label));
  const rules = [
    ...ticks(top).map((tokens) => rule(tokens, "tick", compact(tokens))),
    showsLimit && rule(limit, "capacity"),
  ];
  return h(
    "figure",
    { class: "card plot" },
    h("figcaption", {}, h("h2", {}, "Tokens in the window"), readout, legend(curves, shown, showsLimit && limit)),
    h(
      "div",
      { class: "chart" },
      h("div", { class: "rules", "aria-hidden": "true" }, rules),
      h("nav", { "aria-label": "Windows" }, columns),
    ),
    shown.length < windows.length && pager(windows, start, shown.length, addressFor),
  );
}

function column(window, { points, is_estimate }, top, attributes, readout) {
  const across = (point) => (point.place - 1) / Math.max(window.items - 1, 1);
  const height = (point) => 100 - (100 * point.tokens) / top;
  // Level up to the first total, and on from the last.
  const corners = points.length
    ? [[0, points[0]], ...points.map((point) => [100 * across(point), point]), [100, points.at(-1)]]
    : [];
  const line = corners.map(([x, point]) => `${x},${height(point)}`).join(" ");
  function pointermove({ clientX, currentTarget }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    const point = points.find((point) => across(point) >= (clientX - left) / width) ?? points.at(-1);
    readout.textContent = point ? `${is_estimate ? "about " : ""}${number(point.tokens)} at #${point.item}` : "";
  }
  const tokens = window.tokens ?? points.at(-1)?.tokens;
  return h(
    "a",
    {
      ...attributes,
      id: `window-${window.number}`,
      class: `window ${window.strategy ? "compacted" : ""} ${is_estimate ? "estimate" : ""}`,
      "aria-label": `Window ${window.number}: ${plural(window.items, "item")}, ${plural(tokens ?? 0, "token")}`,
      style: { "flex-grow": Math.max(window.items, 1) },
      on: { pointermove, pointerleave: () => readout.replaceChildren() },
    },
    svg(
      "svg",
      { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
      svg("polygon", { points: `0,100 ${line} 100,100` }),
      svg("polyline", { points: line }),
    ),
    h(
      "span",
      { class: "label" },
      h("b", {}, wide("Window "), number(window.number)),
      tokens > 0 && [`${window.tokens ? "" : "~"}${compact(tokens)}`, wide(" tokens")],
    ),
  );
}

// Words that a narrow window leaves out.
const wide = (text) => h("span", { class: "wide" }, text);

function ticks(top) {
  const magnitude = 10 ** Math.max(Math.floor(Math.log10(top / 4)), 0);
  const gap = magnitude * [1, 2, 5, 10].find((factor) => top / (factor * magnitude) <= 4.5);
  return Array.from({ length: Math.floor(top / gap) + 1 }, (_, count) => count * gap);
}

function legend(curves, windows, limit) {
  const key = (kind, label) => h("span", { class: `key ${kind}` }, label);
  return h(
    "span",
    { class: "legend" },
    curves.some((curve) => curve.points.length && !curve.is_estimate) && key("reported", "reported by the client"),
    curves.some((curve) => curve.is_estimate) && key("estimate", "estimated from sizes"),
    windows.some((window) => window.strategy) && key("compaction", "compaction"),
    limit && key("capacity", `capacity, ${compact(limit)}`),
  );
}

function pager(windows, start, count, addressFor) {
  const link = (label, window) => h("a", { id: `plot-${label}`, href: addressFor(window) }, label);
  const [before, after] = [windows[start - 1], windows[start + count]];
  const range = `Windows ${number(windows[start].number)} to ${number(windows[start + count - 1].number)}`;
  return h(
    "p",
    { class: "pager" },
    link("First", before && windows[0]),
    link("Earlier", before),
    h("span", {}, `${range} of ${number(windows.at(-1).number)}`),
    link("Later", after),
    link("Last", after && windows.at(-1)),
  );
}
