// What stands above every page of one project.

import { addressOf } from "../state/address.js";
import { projectName } from "./format.js";
import { html } from "./html.js";
import { facts, tabs, Title } from "./widgets.js";

const TABS = [
  ["project", "Overview"],
  ["notes", "Notes"],
  ["files", "Files"],
  ["failures", "Failures"],
];

export function InProject({ page, query, content }) {
  const { project } = query;
  return html`
    <header class="page-header">
      <p class="crumbs"><a href="#/">Threads</a></p>
      <div class="titled"><${Title} text=${projectName(project)} /></div>
      ${facts(project)} ${tabs("Project", TABS, page, (name) => addressOf(name, { project }))}
    </header>
    <${content} query=${query} scope=${{ project }} />
  `;
}
