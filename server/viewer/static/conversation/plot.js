// Tokens in use, window by window. Each window is a link, and each compaction the line between two.

import { useState } from "preact/hooks";
import { useAnswer } from "../state/server.js";
import { compact, number, plural } from "../parts/format.js";
import { html } from "../parts/html.js";

const WINDOW_WIDTH = 72; // pixels that a window needs for its label
const MOST_WINDOWS = 12;

export function Plot({ outline: { thread, windows, context_window: limit }, index, addressFor }) {
  const most = Math.max(2, Math.min(MOST_WINDOWS, Math.floor((innerWidth - 100) / WINDOW_WIDTH)));
  // In pages counted from the end, so that the plot stays still as one steps through it.
  const end = windows.length - most * Math.floor((windows.length - 1 - index) / most);
  const start = Math.max(end - most, 0);
  const shown = windows.slice(start, start + most);
  const range = { first: shown[0].number, last: shown.at(-1).number };
  const { value: curves = [] } = useAnswer("curves", { thread: thread.name, ...range });
  const [readout, setReadout] = useState("");
  const peak = Math.max(1, ...curves.flatMap((curve) => curve.points.map((point) => point.tokens)));
  // A limit far above all use would flatten the curves.
  const showsLimit = limit > 0 && limit < 4 * peak;
  const top = 1.08 * Math.max(peak, showsLimit ? limit : 0);
  const rule = (tokens, kind, label) =>
    html`<div class=${kind} style=${{ bottom: `${(100 * tokens) / top}%` }}><span>${label}</span></div>`;
  const columns = shown.map((window) => {
    const curve = curves.find((curve) => curve.window === window.number) ?? { points: [] };
    const link = { href: addressFor(window), "aria-current": window === windows[index] };
    return column(window, curve, top, link, setReadout);
  });
  return html`<figure class="card plot">
    <figcaption>
      <h2>Tokens in the window</h2>
      <span class="readout" aria-hidden="true">${readout}</span>${legend(curves, shown, showsLimit && limit)}
    </figcaption>
    <div class="chart">
      <div class="rules" aria-hidden="true">
        ${ticks(top).map((tokens) => rule(tokens, "tick", compact(tokens)))} ${showsLimit && rule(limit, "capacity")}
      </div>
      <nav aria-label="Windows">${columns}</nav>
    </div>
    ${shown.length < windows.length && pager(windows, start, shown.length, addressFor)}
  </figure>`;
}

function column(window, { points, is_estimate }, top, link, setReadout) {
  const across = (point) => (point.place - 1) / Math.max(window.items - 1, 1);
  // Level up to the first total, and on from the last.
  const corners = points.length
    ? [[0, points[0]], ...points.map((point) => [100 * across(point), point]), [100, points.at(-1)]]
    : [];
  const line = corners.map(([x, point]) => `${x},${100 - (100 * point.tokens) / top}`).join(" ");
  function read({ clientX, currentTarget }) {
    const { left, width } = currentTarget.getBoundingClientRect();
    const point = points.find((point) => across(point) >= (clientX - left) / width) ?? points.at(-1);
    setReadout(point ? `${is_estimate ? "about " : ""}${number(point.tokens)} at #${point.item}` : "");
  }
  const tokens = window.tokens ?? points.at(-1)?.tokens;
  return html`<a key=${window.number} ...${link} onPointerMove=${read} onPointerLeave=${() => setReadout("")}
    class="window ${window.strategy ? "compacted" : ""} ${is_estimate ? "estimate" : ""}"
    title="Window ${window.number}: ${plural(window.items, "item")}, ${plural(tokens ?? 0, "token")}"
    style=${{ flexGrow: Math.max(window.items, 1) }}>
    <svg viewBox="0 0 100 100" preserveAspectRatio="none">
      <polygon points="0,100 ${line} 100,100" /><polyline points=${line} />
    </svg>
    <span class="label">
      <b><span class="wide">${"Window "}</span>${number(window.number)}</b>
      ${tokens > 0 && html`<span class="wide">${window.tokens ? " " : " ~"}${compact(tokens)}</span>`}
    </span>
  </a>`;
}

function ticks(top) {
  const magnitude = 10 ** Math.max(Math.floor(Math.log10(top / 3)), 0);
  const gap = magnitude * [1, 2, 5, 10].find((factor) => top / (factor * magnitude) <= 3.5);
  return Array.from({ length: Math.floor(top / gap) + 1 }, (_, count) => count * gap);
}

function legend(curves, windows, limit) {
  const key = (kind, label) => html`<span class="key ${kind}">${label}</span>`;
  return html`<span class="legend">
    ${curves.some((curve) => curve.points.length && !curve.is_estimate) && key("reported", "reported by the client")}
    ${curves.some((curve) => curve.is_estimate) && key("estimate", "estimated from sizes")}
    ${windows.some((window) => window.strategy) && key("compaction", "compaction")}
    ${limit && key("capacity", `capacity, ${compact(limit)}`)}
  </span>`;
}

function pager(windows, start, count, addressFor) {
  const link = (label, window) => window && html`<a class="link" href=${addressFor(window)}>${label}</a>`;
  const [before, after] = [windows[start - 1], windows[start + count]];
  const [first, last, all] = [start, start + count - 1, -1].map((place) => number(windows.at(place).number));
  return html`<p class="pager">
    ${link("First", before && windows[0])} ${link("Earlier", before)}
    <span>Windows ${first} to ${last} of ${all}</span>
    ${link("Later", after)} ${link("Last", after && windows.at(-1))}
  </p>`;
}
