// What the model was given after a compaction, beside what was left out.

import { excerpts } from "../pages/recap.js";
import { plural, size } from "../parts/format.js";
import { html } from "../parts/html.js";
import { linkedLines } from "../parts/text.js";
import { Answer, caveat, itemLink, Panel, remark } from "../parts/widgets.js";

const CAUSES = { client: "The client compacted", reset: "Rethread reset", summary: "Rethread summarised" };

export function Handover({ thread, window, previous }) {
  const fullness = previous?.tokens ? ` at ${plural(previous.tokens, "token")}` : "";
  const cause = `${CAUSES[window.strategy] ?? CAUSES.client} window ${window.number - 1}${fullness}.`;

  function draw({ hint, summary, is_hint_late, left_out }) {
    const doubt = summary ? " The summary may retell some of it." : "";
    return html`
      <${Panel} scrolls title="Given to window ${window.number}">
        ${hint && given(is_hint_late ? "Hint, later in the window" : "Hint", hint)}
        ${summary && given("Summary", summary)}
        ${!hint && !summary && remark("No hint or readable summary was recorded.")}
      <//>
      <${Panel} scrolls title="Left out" detail="and still found by a search">
        ${remark(
          left_out.length
            ? `What mattered most in window ${window.number - 1}, and was not quoted to this one.${doubt}`
            : "All that a recap would tell was quoted. Tools' output was left out.",
        )}
        ${excerpts(left_out)}
      <//>
    `;
  }
  return html`<div class="handover">
    <p class="key compaction">${cause}</p>
    <div class="beside"><${Answer} name="handover" query=${{ thread, window: window.number }}>${draw}<//></div>
  </div>`;
}

function given(title, { item, lines }) {
  return html`<section class="given" aria-label=${title}>
    <h3>${title} <span>${size(item.size)}</span> ${itemLink(item.id)}</h3>
    ${item.kind !== "hint" && caveat(item.caveat)} ${linkedLines(lines)}
  </section>`;
}
