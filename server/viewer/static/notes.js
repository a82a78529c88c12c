// A thread's notes, their versions, and what each version changed.

import { addressOf } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { size, when } from "./format.js";
import { threadHeader } from "./thread.js";
import { ago, caveat, choices, empty, facts, step } from "./widgets.js";

const TAGS = { "+": "ins", "-": "del", " ": "div", "@": "hr" };

export async function notesPage(query) {
  const [outline, notes] = await Promise.all([get("outline", query), get("notes", query)]);
  const header = threadHeader(outline, "notes");
  if (!notes.length)
    return [header, empty("No notes", "The agent writes them with `write_note`, and you with `rethread notes edit`.")];
  const [thread, path, view] = [outline.thread.name, query.path ?? notes[0].path, query.view];
  const note = await get("note", { thread, path, version: query.version });
  const addressFor = (changes) => addressOf("notes", { thread, path, version: note.version, view, ...changes });
  const neighbour = (version) => note.versions[version - 1] && addressFor({ version });

  const noteRow = (other) => {
    const details = [size(other.size), ago(other.at), other.thread.name !== thread && "inherited"];
    return row(
      `note-${other.path}`,
      other.path,
      details,
      addressOf("notes", { thread, path: other.path }),
      other.path === path,
    );
  };
  const versionRow = ({ version, window, at }) => {
    const href = addressFor({ version, view: "changes" });
    return row(
      `version-${version}`,
      `Version ${version}`,
      [`window ${window}`, ago(at)],
      href,
      version === note.version,
    );
  };
  const lists = h(
    "div",
    {},
    list("Notes", notes.map(noteRow)),
    list("Versions", note.versions.map(versionRow).reverse()),
  );
  const panel = h(
    "article",
    { class: "card panel" },
    h(
      "header",
      {},
      h("h2", { class: "stored" }, path),
      h("span", { title: when(note.at) }, `version ${note.version} of ${note.versions.length}`),
      choices(
        "View",
        ["Text", addressFor({ view: null }), !view],
        ["Changes", addressFor({ view: "changes" }), Boolean(view)],
      ),
      h(
        "div",
        { class: "steps" },
        step(false, "version", neighbour(note.version - 1)),
        step(true, "version", neighbour(note.version + 1)),
      ),
    ),
    h(
      "div",
      { class: "body" },
      caveat(note.caveat),
      view ? differences(note.lines) : h("div", { class: "stored code" }, note.text),
    ),
  );
  return [header, h("div", { class: "notes" }, lists, panel)];
}

function list(title, rows) {
  return h("nav", { "aria-label": title }, h("h2", {}, title), h("ul", { class: "card rows scrolls" }, rows));
}

function row(id, title, details, href, isCurrent) {
  const attributes = { id, href, "data-row": true, "aria-current": isCurrent && "true" };
  return h("li", {}, h("a", attributes, h("span", { class: "title stored" }, title), facts(...details)));
}

// One element for each run of like lines, since a note can have very many.
function differences(lines) {
  if (!lines.length) return h("p", { class: "remark" }, "No line differs from the version before.");
  const runs = [];
  for (const { sign, text } of lines.slice(1)) {
    if (runs.at(-1)?.sign !== sign) runs.push({ sign, texts: [] });
    runs.at(-1).texts.push(`${text}\n`);
  }
  return h(
    "div",
    { class: "differences stored code" },
    runs.map(({ sign, texts }) => h(TAGS[sign], {}, sign !== "@" && texts.join(""))),
  );
}
