// The first page: threads by project.

import { addressOf } from "../state/address.js";
import { projectAndClient } from "../parts/filters.js";
import { isActive, plural, projectName, size, when } from "../parts/format.js";
import { html } from "../parts/html.js";
import { projectAddress, sharedBy } from "../parts/thread.js";
import { ago, Answer, badge, empty, facts, more, Title } from "../parts/widgets.js";

export function ThreadsPage({ query: { project, client, limit } }) {
  function draw({ threads, has_more }) {
    if (threads.length) {
      const sections = [...Map.groupBy(threads, (thread) => thread.project)].map(projectSection);
      return [sections, has_more && more("Show older threads", 2 * threads.length)];
    }
    if (project != null || client) return empty("No threads", "Try fewer filters.");
    const advice = "`rethread import` brings in past conversations, and `rethread setup` follows new ones.";
    return empty("Nothing is stored yet", advice);
  }
  return html`
    <div class="heading">
      <${Title} text="Threads" />
      <div class="filters"><${Answer} name="counts">${projectAndClient}<//></div>
    </div>
    <${Answer} name="threads" query=${{ project, client, limit }}>${draw}<//>
  `;
}

function projectSection([project, threads]) {
  const name = html`<bdi>${projectName(project)}</bdi>`;
  const isOwn = threads.some((thread) => !thread.author);
  return html`<section class="group" key=${project}>
    <h2>
      ${isOwn ? html`<a class="link" href=${projectAddress(project)}>${name}</a>` : name}
      <bdi class="path">${project}</bdi>
    </h2>
    ${threadList(threads)}
  </section>`;
}

export const threadList = (threads) => html`<ul class="card rows">${threads.map(threadRow)}</ul>`;

function threadRow(thread) {
  const href = addressOf("timeline", { thread: thread.name, follow: isActive(thread) });
  const relation = thread.continues ? `continues ${thread.continues}` : thread.relation;
  return html`<li key=${thread.name} data-place=${thread.name}>
    <a class="thread" href=${href} data-row>
      <bdi class="title">${thread.title}</bdi>
      <span class="tags">
        ${isActive(thread) && badge("active", "good")}${relation && badge(relation)}
        ${thread.is_continued && badge("continued later")}
        ${sharedBy(thread)}${badge(thread.client)}
      </span>
      ${ago(thread.updated_at)}
      <span class="latest">${thread.latest_words && html`Latest: <bdi>${thread.latest_words}</bdi>`}</span>
      ${facts(
        html`<code title="Began ${when(thread.created_at)}">${thread.short_name}</code>`,
        plural(thread.windows, "window"),
        size(thread.size),
      )}
    </a>
  </li>`;
}
