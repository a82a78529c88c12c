// The hint as it would be now.

import { get } from "./api.js";
import { h } from "./dom.js";
import { plural } from "./format.js";
import { hintText } from "./text.js";
import { threadHeader } from "./thread.js";

export async function hintPage(query) {
  const [outline, { text }] = await Promise.all([get("outline", query), get("hint", query)]);
  const bytes = new TextEncoder().encode(text).length;
  return [
    threadHeader(outline, "hint"),
    h(
      "p",
      { class: "remark" },
      "If the window ended now, the next would start with this. Notes and the ledger change it.",
    ),
    h(
      "article",
      { class: "card panel" },
      h("header", {}, h("h2", {}, "Hint"), h("span", {}, plural(bytes, "byte"))),
      h("div", { class: "body" }, hintText(text, outline.thread.name)),
    ),
  ];
}
