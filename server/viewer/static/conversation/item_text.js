// The whole of an item, a part at a time, and the changes that a call made.

import { useState } from "preact/hooks";
import { number } from "../parts/format.js";
import { html } from "../parts/html.js";
import { diff, marked } from "../parts/text.js";
import { Answer } from "../parts/widgets.js";

const LEAD_CHARACTERS = 20_000; // how much is shown before a match that lies deep in a long item

// `match` is the stretch to mark, as [start, end].
export function ItemText({ id, match, isBlock, isCode }) {
  const [start, end] = match || [0, 0];
  const [wanted, setWanted] = useState(Math.max(start - LEAD_CHARACTERS, 0));
  const turn = (label, offset) => html`<button onClick=${() => setWanted(offset)}>${label}</button>`;

  function draw({ text, offset, previous, end: last, length }) {
    const marks = start < end && offset <= start && start < last ? [[start - offset, end - offset]] : [];
    const look = ["stored", isBlock && "block scrolls", isCode && "code"].filter(Boolean).join(" ");
    return html`
      <div class=${look} tabindex=${isBlock ? 0 : null}>${text ? marked(text, marks) : html`<i>empty</i>`}</div>
      ${(offset > 0 || last < length) &&
      html`<p class="tools">
        Characters ${number(offset)} to ${number(last)} of ${number(length)}
        ${previous !== null && turn("Previous part", previous)} ${last < length && turn("Next part", last)}
      </p>`}
    `;
  }
  return html`<${Answer} name="item" query=${{ id, offset: wanted }}>${draw}<//>`;
}

export function Edits({ id }) {
  const file = ({ path, lines }, _, all) => html`
    ${all.length > 1 && html`<p class="caption"><bdi class="code">${path}</bdi></p>`}
    <div class="block scrolls" tabindex="0">${diff(lines)}</div>
  `;
  return html`<${Answer} name="edits" query=${{ id }}>${(files) => files.map(file)}<//>`;
}
