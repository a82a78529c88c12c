// The first page: threads by project.

import { addressOf, changed } from "./address.js";
import { get } from "./api.js";
import { h } from "./dom.js";
import { projectAndClient } from "./filters.js";
import { plural, projectName, size } from "./format.js";
import { ago, badge, empty } from "./widgets.js";

export async function threadsPage(query) {
  const [counts, { threads, more }] = await Promise.all([get("counts"), get("threads", query)]);
  const heading = h("h1", { tabindex: -1 }, "Threads");
  if (!counts.length) {
    const advice = "`rethread import` brings in past conversations, and `rethread setup` follows new ones.";
    return [heading, empty("Nothing is stored yet", advice)];
  }
  const projects = [...Map.groupBy(threads, (thread) => thread.project)];
  return [
    h("div", { class: "heading" }, heading, h("div", { class: "filters" }, projectAndClient(counts))),
    projects.map(([project, own]) => projectSection(project, own)),
    !threads.length && empty("No threads", "That client has not worked in this project."),
    more && h("a", { class: "more", id: "more", href: changed({ limit: 2 * threads.length }) }, "Show older threads"),
  ];
}

function projectSection(project, threads) {
  return h(
    "section",
    { class: "project" },
    h("h2", {}, projectName(project), " ", h("span", { class: "path" }, project)),
    h("ul", { class: "card rows" }, threads.map(threadRow)),
  );
}

function threadRow(thread) {
  const link = h(
    "a",
    { class: "thread", href: addressOf("timeline", { thread: thread.name }), "data-row": true },
    h("span", { class: "title stored" }, thread.title),
    h("span", { class: "tags" }, thread.relation && badge(thread.relation), badge(thread.client)),
    h("span", {}, plural(thread.windows, "window")),
    h("span", {}, size(thread.size)),
    ago(thread.updated_at),
  );
  return h("li", {}, link);
}
