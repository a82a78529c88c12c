// Stored text, with its matches marked or its ids linked.

import { addressOf } from "./address.js";
import { h } from "./dom.js";
import { itemLink } from "./widgets.js";

// Without the colour codes of a terminal's log.
export const plain = (text) => text.replace(/\x1b\[[0-9;:]{0,60}m/g, "");

// The server counts code points, where a JavaScript string counts halves of them.
export function marked(text, marks) {
  const characters = Array.from(text);
  const part = (start, end) => plain(characters.slice(start, end).join(""));
  return [
    marks.map(([start, end], index) => [part(marks[index - 1]?.[1] ?? 0, start), h("mark", {}, part(start, end))]),
    part(marks.at(-1)?.[1] ?? 0),
  ];
}

export function withIds(text) {
  return text.split(/(#\d{1,18}\b|(?<=\bid=)\d{1,18}\b)/).map((part, index) => {
    return index % 2 ? itemLink(part.replace("#", ""), part) : part;
  });
}

export function hintText(text, thread) {
  return h(
    "div",
    { class: "hint stored code" },
    text.split("\n").map((line) => hintLine(line, thread)),
  );
}

// Only Rethread's own part of a line has ids: "#12" in a quotation is more likely a pull request.
function hintLine(line, thread) {
  const [, own, quoted] = line.match(/^(#\d+ [^:]*|[^"]*)(.*)$/s);
  const [, path, details] = own.match(/^Checkpoint (.+)( \(.*)$/s) ?? [];
  const label = path
    ? ["Checkpoint ", h("a", { class: "id", href: addressOf("notes", { thread, path }) }, path), withIds(details)]
    : withIds(own);
  const kind = /^(- |#\d)/.test(line) ? "entry" : line.endsWith(":") && !quoted ? "heading" : null;
  return h("div", { class: kind }, label, quoted);
}
