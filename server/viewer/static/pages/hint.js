// The hint as it would be now.

import { plural } from "../parts/format.js";
import { html } from "../parts/html.js";
import { Action } from "../parts/outcome.js";
import { linkedLines } from "../parts/text.js";
import { Answer, itemLink, Panel, remark } from "../parts/widgets.js";

export function HintPage({ scope }) {
  const hint = ({ size, lines }) =>
    html`<${Panel} title="Hint" detail=${plural(size, "byte")}>${linkedLines(lines, { beside: takeOut })}<//>`;
  return html`
    ${remark("If the window ended now, the next would start with this. Rules, notes and the ledger change it.")}
    <${Answer} name="hint" query=${scope}>${hint}<//>
    <${Answer} name="unpinned" query=${scope}>${(messages) => messages.length > 0 && takenOut(messages)}<//>
  `;
}

const pinButton = (id, is_unpinned, label) =>
  html`<${Action} class="quiet" name="unpin" values=${{ id, is_unpinned }} aria-label="${label} #${id}">${label}<//>`;

const takeOut = ({ is_users, excerpt_of }) => is_users && excerpt_of && pinButton(excerpt_of, true, "Take out");

function takenOut(messages) {
  const row = ({ id, text }) =>
    html`<li key=${id} class="padded">
      <p class="line">${itemLink(id)}${pinButton(id, false, "Put back")}</p>
      <p class="stored">${text}</p>
    </li>`;
  return html`<section class="group">
    <h2>Taken out of the hint</h2>
    <ul class="card rows">${messages.map(row)}</ul>
  </section>`;
}
