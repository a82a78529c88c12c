// What a thread or a project did to its files, and which of its calls failed.

import { address, addressOf, amend } from "../state/address.js";
import { field } from "../parts/filters.js";
import { plural } from "../parts/format.js";
import { html } from "../parts/html.js";
import { diff, plain } from "../parts/text.js";
import { ago, Answer, badge, caveat, empty, facts, more, remark } from "../parts/widgets.js";
import { excerpts } from "./recap.js";

const ITEMS_AT_FIRST = 2000;

const itemsRead = () => Number(address.value.query.items ?? ITEMS_AT_FIRST);

// A long history is read from its end.
const furtherBack = () =>
  html`<div class="heading">
    ${remark(`This covers only the latest ${plural(itemsRead(), "item")}.`)}
    <button onClick=${() => amend({ items: 5 * itemsRead() })}>Look further back</button>
  </div>`;

export function FilesPage({ query: { file, limit }, scope }) {
  const row = ({ path, changes, at }) =>
    html`<li key=${path} data-place=${path}>
      <a class="file" href=${addressOf("files", { ...scope, file: path })} data-row>
        <bdi class="code">${path}</bdi>${facts(plural(changes, "change"), ago(at))}
      </a>
    </li>`;
  const list = ({ files, is_partial }) => [
    is_partial && furtherBack(),
    files.length ? html`<ul class="card rows">${files.map(row)}</ul>` : empty("No files", "No call changed a file."),
  ];
  const query = { ...scope, items: itemsRead() };
  return html`
    <div class="heading">
      ${remark(file ? "Each change with the request that led to it, latest first." : "Changed files, latest first.")}
      ${field("file", "A file's name or path", 26)}
    </div>
    ${file
      ? html`<${Answer} key="one" name="activity" query=${{ ...query, file, limit }}>${entries}<//>`
      : html`<${Answer} key="all" name="files" query=${query}>${list}<//>`}
  `;
}

export const FailuresPage = ({ query: { limit }, scope }) =>
  html`<${Answer} name="activity" query=${{ ...scope, items: itemsRead(), limit }}>${entries}<//>`;

function entries({ heading, entries, has_more, is_partial }) {
  return html`
    ${is_partial && furtherBack()} ${remark(heading)}
    ${entries.length > 0 && html`<ol class="card rows">${entries.map(entry)}</ol>`}
    ${has_more && more("Show older", 2 * entries.length)}
  `;
}

function entry({ id, label, at, request, lines, path, caveat: warning }) {
  const isDiff = path && lines.every((line) => /^[-+*]/.test(line));
  const signed = (line) => (/^[+-]/.test(line) ? { sign: line[0], text: line.slice(1) } : { sign: " ", text: line });
  return html`<li key=${id} data-place=${id} class="entry">
    <p class="line">
      <a class="id" href=${addressOf("item", { id })} data-row>#${id}</a>${badge(label)}${ago(at)}
    </p>
    ${caveat(warning)} ${request.length > 0 && excerpts(request)}
    <div class="block scrolls" tabindex="0">
      ${isDiff ? diff(lines.map(signed)) : html`<p class="stored code">${plain(lines.join("\n"))}</p>`}
    </div>
  </li>`;
}
