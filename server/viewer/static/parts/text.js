// Stored text: as it is, with its matches marked, as a diff, or as the lines of a hint.

import { addressOf } from "../state/address.js";
import { html } from "./html.js";

const DIFF_TAGS = { "+": "ins", "-": "del", "@": "hr" };

// Without the colour codes of a terminal's log.
export const plain = (text) => text.replace(/\x1b\[[0-9;:]{0,60}m/g, "");

// The server counts code points, where a JavaScript string counts halves of them.
export function marked(text, marks) {
  const characters = Array.from(text);
  const part = (start, end) => plain(characters.slice(start, end).join(""));
  return [
    marks.map(([start, end], index) => [
      part(marks[index - 1]?.[1] ?? 0, start),
      html`<mark>${part(start, end)}</mark>`,
    ]),
    part(marks.at(-1)?.[1] ?? 0),
  ];
}

// Each line is { sign, text }. A run of like lines is one element, since there can be very many.
export function diff(lines) {
  const runs = [];
  for (const { sign, text } of lines) {
    if (runs.at(-1)?.sign !== sign) runs.push({ sign, texts: [] });
    runs.at(-1).texts.push(`${text}\n`);
  }
  const run = ({ sign, texts }) => html`<${DIFF_TAGS[sign] ?? "div"}>${sign !== "@" && texts.join("")}<//>`;
  return html`<div class="diff stored code">${runs.map(run)}</div>`;
}

// The server says what each part of a line opens. `beside` may add something to a line.
export function linkedLines(lines, { isNew, beside } = {}) {
  const line = (line) =>
    html`<div class="${line.kind} ${isNew?.(line) ? "new" : ""}">${line.parts.map(linkedPart)}${beside?.(line)}</div>`;
  return html`<div class="hint stored code">${lines.map(line)}</div>`;
}

function linkedPart({ text, is_quoted, item, note, version, thread, project, decision }) {
  const href =
    (item && addressOf("item", { id: item })) ||
    (note && addressOf("notes", { thread, project, path: note, version })) ||
    (decision && addressOf("ledger", { thread, decision }));
  if (href) return html`<a class="id" href=${href}><bdi>${text}</bdi></a>`;
  return is_quoted ? html`<bdi>${text}</bdi>` : html`<span class="own">${text}</span>`;
}
