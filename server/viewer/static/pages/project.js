// What a project's threads share: its rules, its notes, and the opener that a new conversation gets.

import { addressOf } from "../state/address.js";
import { plural } from "../parts/format.js";
import { html } from "../parts/html.js";
import { linkedLines } from "../parts/text.js";
import { Answer, badge, caveat, more, nothing, Panel, remark } from "../parts/widgets.js";
import { noteRow } from "./notes.js";
import { Rules } from "./rules.js";
import { threadList } from "./threads.js";

export function ProjectPage({ query: { project, limit = 10 }, scope }) {
  const opener = ({ size, lines, is_enabled }) =>
    html`<${Panel} title="Opener" detail="what a new conversation starts with, ${plural(size, "byte")}">
      ${caveat(!is_enabled && "The setting opener.enabled is false, so no conversation is told this.")}
      ${size ? linkedLines(lines) : remark("A new conversation gets no opener.")}
    <//>`;
  function notes(all) {
    const rows = all.filter((note) => !note.is_deleted).map((note) => noteRow(note, scope, false));
    return rows.length ? html`<ul class="card rows">${rows}</ul>` : nothing("There are none.");
  }
  const threads = ({ threads, has_more }) => [threadList(threads), has_more && more("Show older threads", 2 * limit)];
  return html`
    <div class="beside">
      <div>
        <${Rules} project=${project} />
        <section class="group"><h2>Project notes</h2><${Answer} name="notes" query=${scope}>${notes}<//></section>
        <section class="group" aria-label="Sync"><h2>Sync</h2><${Answer} name="sync">${sync}<//></section>
      </div>
      <${Answer} name="opener" query=${scope}>${opener}<//>
    </div>
    <section class="group">
      <h2>Threads</h2>
      <${Answer} name="threads" query=${{ project, limit }}>${threads}<//>
    </section>
  `;
}

function sync(status) {
  if (!status) return nothing("This machine has joined no server. `rethread sync URL` joins one.");
  const conflict = ([path, thread]) =>
    html`<p>
      Edited on two machines at once: <a href=${addressOf("notes", { thread, path })}><u><bdi>${path}</bdi></u></a>
    </p>`;
  const kept = status.projects_kept_here?.map((name) => name || "conversations with no project") ?? [];
  return html`<div class="card padded">
    <p>${status.is_behind ? badge("behind", "warning") : badge("in step", "good")} ${status.progress}</p>
    ${kept.length > 0 && html`<p class="stored">These stay on this machine: ${kept.join(", ")}.</p>`}
    ${status.edited_twice.map(conflict)}
  </div>`;
}
