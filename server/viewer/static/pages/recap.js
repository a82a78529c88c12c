// The conversation cut down, as the agent gets it from read_history.

import { menu } from "../parts/filters.js";
import { html } from "../parts/html.js";
import { Answer, empty, itemLink, remark } from "../parts/widgets.js";

export function RecapPage({ query: { thread, window }, outline }) {
  const windows = outline.windows.map(({ number }) => [String(number), `Window ${number}`]);
  const draw = (lines) =>
    lines.length
      ? html`<div class="card padded">${excerpts(lines)}</div>`
      : empty("Nothing to recap", "No turns are stored.");
  return html`
    <div class="heading">
      ${remark("What the agent gets when it calls `read_history`. Each id opens the original.")}
      ${menu("window", "Window", [[null, "Whole thread"], ...windows])}
    </div>
    <${Answer} name="recap" query=${{ thread, window }}>${draw}<//>
  `;
}

export function excerpts(lines) {
  const line = ({ id, label, text, after_gap }) =>
    html`<li class="${label === "user" ? "user" : ""} ${after_gap ? "after-gap" : ""}">
      ${itemLink(id)}<span class="label">${label === "you" ? "assistant" : label}</span>
      <p class="stored">${text}</p>
    </li>`;
  return html`<ol class="excerpts">${lines.map(line)}</ol>`;
}
