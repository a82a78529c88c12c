// The notes of a thread or a project, their versions, and what each version changed.

import { addressOf } from "../state/address.js";
import { Form } from "../parts/form.js";
import { size, when } from "../parts/format.js";
import { html } from "../parts/html.js";
import { Action } from "../parts/outcome.js";
import { diff } from "../parts/text.js";
import { ago, Answer, caveat, choices, empty, facts, Panel, remark, steps } from "../parts/widgets.js";

const pathField = (name, value) => ({ name, label: "Path", required: true, maxlength: 200, value });
const textField = (value) => ({ name: "text", label: "Text", rows: 16, value });

export function NotesPage({ query, scope }) {
  const purpose = scope.thread
    ? "The hint quotes `checkpoint.md`, or else the latest note, and names the others."
    : "Every thread of the project can read these.";
  const draw = (notes) =>
    notes.length
      ? html`<${Answer} name="note" query=${{ ...scope, path: query.path ?? notes[0].path, version: query.version }}>
          ${(note) => html`<${Note} note=${note} notes=${notes} scope=${scope} view=${query.view} />`}
        <//>`
      : empty("No notes", "The agent writes them with `write_note`, and you can too.");
  return html`
    <div class="heading">
      ${remark(purpose)}
      <${Form} id="new" label="New note" title="New note" name="edit_note" fields=${[pathField("path"), textField()]} />
    </div>
    <${Answer} name="notes" query=${scope}>${draw}<//>
  `;
}

function Note({ note, notes, scope, view }) {
  const { path, version, versions, lines } = note;
  const addressFor = (changes) => addressOf("notes", { ...scope, path, version, view, ...changes });
  const neighbour = (number) => versions.some((one) => one.number === number) && addressFor({ version: number });
  const rows = (isDeleted) =>
    notes.filter((one) => one.is_deleted === isDeleted).map((one) => noteRow(one, scope, one.path === path));
  const versionRow = (one) =>
    row(`Version ${one.number}`, one, addressFor({ version: one.number, view: "changes" }), one.number === version);
  const tools = [
    choices(
      "View",
      ["Text", addressFor({ view: null }), !view],
      ["Changes", addressFor({ view: "changes" }), Boolean(view)],
    ),
    steps("version", neighbour(version - 1), neighbour(version + 1)),
  ];
  const replacedIn = notes.find((one) => one.path === path)?.replaced_in;
  const current = html`<a href=${addressOf("notes", { thread: replacedIn, path })}><u>Open the current note</u></a>`;
  const changes = lines.length ? diff(lines) : remark("No line differs from the version before.");
  return html`<div class="notes">
    <div>
      ${list("Notes", rows(false))} ${list("Versions", versions.map(versionRow).reverse())}
      ${list("Deleted", rows(true))}
    </div>
    <${Panel} title=${path} detail="version ${version} of ${versions.at(-1).number}" tools=${tools}>
      ${note.author ? caveat(`Shared by ${note.author}.`) : html`<${Corrections} ...${note} />`}
      ${caveat(note.is_deleted ? `This note was deleted on ${when(versions.at(-1).at)}.` : note.caveat)}
      ${replacedIn && caveat(["A later thread replaced this note, and will not see a change made here. ", current])}
      ${view ? changes : html`<div class="stored code">${note.text}</div>`}
    <//>
  </div>`;
}

function Corrections({ path, text, latest_text: original, is_deleted, seen }) {
  const values = { path, seen };
  if (is_deleted) return html`<div class="buttons"><${Action} name="restore_note" values=${values}>Restore<//></div>`;
  return html`<div class="buttons">
    <${Form} id="edit" label="Edit" title="Edit ${path}" name="edit_note" keeps=${{ path }}
      values=${{ ...values, original }} fields=${[textField(original)]} />
    <${Form} id="move" label="Rename" title="Rename ${path}" name="rename_note" keeps=${{ path }}
      values=${values} fields=${[pathField("new_path", path)]} />
    <${Action} name="delete_note" values=${values}>Delete<//>
    ${text && text !== original &&
    html`<${Action} name="edit_note" values=${{ ...values, original, text }}>Revert to this version<//>`}
  </div>`;
}

const list = (title, rows) =>
  rows.length > 0 &&
  html`<nav class="group" aria-label=${title}><h2>${title}</h2><ul class="card rows scrolls">${rows}</ul></nav>`;

export const noteRow = (note, scope, isCurrent) =>
  row(note.path, note, addressOf("notes", { ...scope, path: note.path }), isCurrent);

const row = (title, { size: bytes, at, origin, replaced_in }, href, isCurrent) =>
  html`<li key=${title}>
    <a href=${href} data-row aria-current=${isCurrent && "true"}>
      <bdi class="title stored">${title}</bdi>${facts(size(bytes), ago(at), origin, replaced_in && "replaced")}
    </a>
  </li>`;
