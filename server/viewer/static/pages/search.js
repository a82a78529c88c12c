// A search's filters and hits.

import { addressOf, changed } from "../state/address.js";
import { field, menu, projectAndClient, toggle } from "../parts/filters.js";
import { plural } from "../parts/format.js";
import { html } from "../parts/html.js";
import { marked } from "../parts/text.js";
import { ago, Answer, badge, caveat, empty, facts, more, remark, Title } from "../parts/widgets.js";

const HITS_A_PAGE = 20;
const ROLES = [
  [null, "Anything"],
  ["user", "User"],
  ["assistant", "Assistant"],
  ["tool", "Tool output"],
  ["system", "System"],
  ["note", "Notes"],
];
const PERIODS = [
  [null, "Any time"],
  ["1d", "Past day"],
  ["1w", "Past week"],
  ["1mo", "Past month"],
  ["1y", "Past year"],
];

export function SearchPage({ query }) {
  const limit = Number(query.limit ?? HITS_A_PAGE);
  const draw = (found) => [
    remark(found.remark),
    found.hits.length
      ? html`<ol class="card rows">${found.hits.map(hitRow)}</ol>`
      : empty("No match", "Try other words, or fewer filters."),
    found.cursor && more("Show more", limit + HITS_A_PAGE),
  ];
  const widen = { href: changed({ thread: null }), "aria-label": "In one thread. Search every thread" };
  return html`
    <div class="heading">
      <${Title} text="Search" />
      <div class="filters">
        ${query.thread
          ? html`<a class="chip" ...${widen}>In one thread ✕</a>`
          : html`<${Answer} name="counts">${projectAndClient}<//>`}
        ${menu("role", "Role", ROLES)} ${menu("since", "Period", PERIODS)} ${field("tool", "Any tool", 9)}
        ${toggle("exact", "Exact")} ${toggle("recent", "Newest first")}
      </div>
    </div>
    <${Answer} name="search" query=${{ ...query, limit }}>${draw}<//>
  `;
}

function hitRow(hit) {
  const [thread, from] = [hit.thread.name, changed({})];
  const [start, end] = [hit.marks[0]?.[0] ?? 0, hit.marks.at(-1)?.[1] ?? 0].map((place) => hit.offset + place);
  const holder = hit.path && hit.label !== "note" ? { project: hit.thread.project } : { thread };
  const href = hit.id
    ? addressOf("timeline", { thread, window: hit.window, item: hit.id, start, end, from })
    : addressOf(hit.path ? "notes" : "ledger", { ...holder, path: hit.path, from });
  const place = hit.id ?? `${thread}/${hit.path ?? hit.at}`;
  const isCode = / (call|result)/.test(hit.label);
  return html`<li key=${place} data-place=${place}>
    <a class="hit" href=${href} data-row>
      <p class="line"><bdi class="id">${hit.id ? `#${hit.id}` : hit.path}</bdi>${badge(hit.label)}${ago(hit.at)}</p>
      <p class="snippet stored ${isCode ? "code" : ""}">${marked(hit.snippet, hit.marks)}</p>
      ${caveat(hit.caveat)}
      ${facts(hit.thread.title, `window ${hit.window}`, hit.copies > 1 && plural(hit.copies - 1, "duplicate"))}
    </a>
  </li>`;
}
