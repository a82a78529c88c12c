// The rules that hold in every thread of a project.

import { Form } from "../parts/form.js";
import { html } from "../parts/html.js";
import { Action } from "../parts/outcome.js";
import { ago, Answer, badge, Fold, itemLink, nothing, threadLink } from "../parts/widgets.js";

// In the order of the list: how each status is shown, and what can be done about it.
const STATUSES = {
  proposed: { look: ["proposed", "good"], actions: [["Accept", "accept_rule"], ["Decline", "lift_rule"]] },
  binding: { look: ["rule", "warning"], actions: [["Lift", "lift_rule"]] },
  lifted: { look: ["lifted"], actions: [["Restore", "accept_rule"]] },
};

const wording = (value) => ({ name: "text", label: "Wording", required: true, maxlength: 500, value });

export function Rules({ project }) {
  function draw(rules) {
    const sorted = Object.keys(STATUSES).flatMap((status) => rules.filter((rule) => rule.status === status));
    return rules.length
      ? html`<ul class="card rows">${sorted.map((rule) => ruleRow(rule, project))}</ul>`
      : nothing("There are none. A rule holds in every thread of the project until you lift it.");
  }
  return html`<section class="group" aria-label="Project rules">
    <div class="heading">
      <h2>Project rules</h2>
      <${Form} id="add-rule" label="Add a rule" title="Add a rule to the project" name="add_rule"
        values=${{ project }} fields=${[wording()]} />
    </div>
    <${Answer} name="rules" query=${{ project }}>${draw}<//>
  </section>`;
}

function ruleRow({ id, text, status, version, at, thread, source_item, author }, project) {
  const [values, { look, actions }] = [{ project, id, seen: version }, STATUSES[status]];
  const summary = html`<span class="line"><bdi class="title">${text}</bdi>${badge(...look)}
    ${author && badge(`from ${author}`)}</span>`;
  const button = ([label, name]) =>
    html`<${Action} name=${name} values=${values} aria-label="${label} ${text}">${label}<//>`;
  return html`<li key=${id} data-place="rule${id}" class="decision ${status}">
    <${Fold} name="rule${id}" summary=${summary}>
      <p class="events">
        ${thread ? ["From ", threadLink(thread)] : author ? `Worded by ${author}` : "Entered by you"}
        ${source_item && [author ? ", on their message " : ", on your message ", itemLink(source_item)]}. Last changed ${ago(at)}.
      </p>
      <div class="buttons">
        ${actions.map(button)}
        ${status === "binding" &&
        html`<${Form} id="rule${id}" label="Reword" title="Reword ${text}" name="reword_rule"
          values=${values} fields=${[wording(text)]} />`}
      </div>
    <//>
  </li>`;
}
