// What stands above every page of one thread.

import { addressOf } from "../state/address.js";
import { Forget, Form } from "./form.js";
import { isActive, plural, projectName } from "./format.js";
import { html } from "./html.js";
import { ReadOnly } from "./outcome.js";
import { ago, Answer, badge, caveat, facts, itemLink, tabs, threadLink, Title } from "./widgets.js";

const TABS = [
  ["timeline", "Conversation"],
  ["hint", "Hint"],
  ["notes", "Notes"],
  ["ledger", "Ledger"],
  ["recap", "Recap"],
  ["files", "Files"],
  ["failures", "Failures"],
];
const ONLY_OWN = ["hint", "ledger"];
const PARENTS = { subagent: "Subagent of", fork: "Fork of", continued: "Continues", cleared: "Fresh start after" };

export const projectAddress = (project) => addressOf(project ? "project" : "", { project });

export const sharedBy = ({ author }) => author && badge(`shared by ${author}`, "warning");

export function InThread({ page, query, content }) {
  const draw = (outline) => html`<${ReadOnly.Provider} value=${Boolean(outline.thread.author)}>
    <${Header} page=${page} outline=${outline} />
    <${content} query=${query} outline=${outline} scope=${{ thread: query.thread }} />
  <//>`;
  return html`<${Answer} name="outline" query=${{ thread: query.thread }}>${draw}<//>`;
}

function Header({ page, outline: { thread, parent, starting_call, children, windows, warning } }) {
  const items = windows.reduce((sum, window) => sum + window.items, 0);
  const title = { name: "title", label: "Title", value: thread.title, required: true, maxlength: 80 };
  const pages = TABS.filter(([name]) => !(thread.author && ONLY_OWN.includes(name)));
  const project = html`<bdi>${projectName(thread.project)}</bdi>`;
  return html`<header class="page-header">
    <p class="crumbs">
      <a href="#/">Threads</a>${" / "}
      ${thread.author ? project : html`<a href=${projectAddress(thread.project)} title=${thread.project}>${project}</a>`}
    </p>
    <div class="titled">
      <${Title} text=${thread.title} />
      <${Form} quiet id="rename" label="Rename" title="Rename this thread" name="rename_thread"
        values=${{ seen: thread.title }} fields=${[title]} />
      <${Forget} thread=${thread.name} />
    </div>
    ${facts(
      html`<code title=${thread.name}>${thread.short_name}</code>`,
      sharedBy(thread),
      thread.client,
      plural(items, "item"),
      isActive(thread) ? badge("active", "good") : ago(thread.updated_at),
    )}
    ${parent &&
    html`<p class="relatives">
      ${PARENTS[thread.relation]} ${threadLink(parent)}${starting_call && [", started by ", itemLink(starting_call)]}
    </p>`}
    ${children.length > 0 &&
    html`<details class="relatives">
      <summary>${plural(children.length, "thread")} started from this one</summary>
      <ul>${children.map((child) => html`<li>${child.relation}: ${threadLink(child)}</li>`)}</ul>
    </details>`}
    ${caveat(warning)} ${tabs("Thread", pages, page, (name) => addressOf(name, { thread: thread.name }))}
  </header>`;
}
