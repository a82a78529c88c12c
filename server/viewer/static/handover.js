// What the model was given after a compaction.

import { get } from "./api.js";
import { h } from "./dom.js";
import { plural, size } from "./format.js";
import { hintText, plain, withIds } from "./text.js";
import { caveat, itemLink } from "./widgets.js";

const CAUSES = { client: "The client compacted", reset: "Rethread reset", summary: "Rethread summarised" };

export async function handoverCards(thread, window, previous) {
  const { hint, summary, is_hint_late } = await get("handover", { thread, window: window.number });
  const fullness = previous?.tokens ? ` at ${plural(previous.tokens, "token")}` : "";
  const cause = `${CAUSES[window.strategy] ?? CAUSES.client} window ${window.number - 1}${fullness}.`;
  const outcome =
    hint || summary ? "The model was given this next." : "No hint or readable summary of it was recorded.";
  // A client's summary knows nothing of Rethread's ids.
  const summaryText = () => (window.strategy === "client" ? plain(summary.text) : withIds(summary.text));
  return h(
    "section",
    { class: "handover", "aria-label": "After the compaction" },
    h("p", { class: "key compaction" }, `${cause} ${outcome}`),
    h(
      "div",
      { class: "given" },
      hint && card(is_hint_late ? "Hint, later in the window" : "Hint", hint, hintText(hint.text, thread)),
      summary && card("Summary", summary, [caveat(summary.caveat), h("div", { class: "stored" }, summaryText())]),
    ),
  );
}

function card(title, item, body) {
  return h(
    "article",
    { class: "card panel" },
    h("header", {}, h("h3", {}, title), h("span", {}, size(item.size)), itemLink(item.id)),
    h("div", { class: "body scrolls", tabindex: 0, role: "region", "aria-label": title, "data-row": true }, body),
  );
}
