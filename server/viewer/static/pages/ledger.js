// A thread's goals and rules. What the user does here counts as the user's word.

import { address, addressOf } from "../state/address.js";
import { Form } from "../parts/form.js";
import { html } from "../parts/html.js";
import { Action } from "../parts/outcome.js";
import { ago, Answer, badge, empty, Fold, itemLink, remark } from "../parts/widgets.js";
import { Rules } from "./rules.js";

const GROUPS = [
  ["In force", ["binding", "active"]],
  ["Ended", ["cancelled", "deferred", "done", "dropped"]],
];
const CANCEL = ["Cancel", "cancel_goal"];
const RESTORE = ["Restore", "restore_goal"];
// How each status is shown, and what can be done about it.
const STATUSES = {
  active: { look: ["goal", "good"], actions: [CANCEL] },
  binding: { look: ["rule", "warning"], actions: [["Lift", "drop_constraint"]] },
  cancelled: { look: ["cancelled", "bad"], actions: [RESTORE] },
  deferred: { look: ["deferred"], actions: [RESTORE, CANCEL] },
  done: { look: ["done"], actions: [RESTORE] },
  dropped: { look: ["lifted"], actions: [["Restore", "update_constraint"]] },
};
const EVENTS = {
  add_goal: "Added",
  complete_goal: "Completed",
  cancel_goal: "Cancelled",
  defer_goal: "Deferred",
  withdraw_cancellation: "Cancellation taken back",
  restore_goal: "Restored",
  replace_solution: "Approach replaced",
  undo_implementation: "Work rolled back",
  update_constraint: "Set",
  drop_constraint: "Lifted",
};

const NAME_FIELD = { name: "target", label: "Short name", required: true, maxlength: 120 };
const nameField = (example) => ({ ...NAME_FIELD, placeholder: `such as ${example}` });
const wordingField = (value) => ({ name: "text", label: "Wording", required: true, maxlength: 4000, value });

export function LedgerPage({ outline: { thread, children }, scope }) {
  const continuations = children.filter((child) => child.relation === "continued");
  const link = ({ name, short_name }) =>
    html` <a href=${addressOf("ledger", { thread: name })}><u><bdi>${short_name}</bdi></u></a>`;
  const draw = (entries) =>
    entries.length
      ? GROUPS.map(([title, statuses]) => group(title, entries.filter((entry) => statuses.includes(entry.status))))
      : empty("Nothing is recorded", "The agent records goals and rules with `record_decision`.");
  // Agents record few of their goals, so the one to stop may not be listed.
  return html`
    <div class="heading">
      ${remark("What you change here counts as your word, and the agent sees it in its next hint.")}
      <${Form} id="add" label="Add a rule" title="Add a rule to this thread" name="decide"
        values=${{ kinds: ["update_constraint"] }} fields=${[nameField("dropping tables"), wordingField()]} />
      <${Form} id="cancel" label="Cancel other work" title="Cancel other work, which is not listed" name="decide"
        values=${{ kinds: ["cancel_goal"] }} fields=${[nameField("redis cache")]} submit="Cancel the work" />
    </div>
    ${continuations.length > 0 &&
    html`<p class="caveat">
      A thread that continues this one has its own ledger from then on. To reach the agent there, open:
      ${continuations.map(link)}
    </p>`}
    <${Answer} name="ledger" query=${scope}>${draw}<//>
    ${thread.project && html`<${Rules} project=${thread.project} />`}
  `;
}

const group = (title, entries) =>
  entries.length > 0 &&
  html`<section class="group" aria-label=${title}>
    <h2>${title}</h2>
    <ul class="card rows">${entries.map(entryRow)}</ul>
  </section>`;

function entryRow({ name, status, description, is_description_outdated, events, outdated }) {
  const [key, { look, actions }] = [`entry${events[0].id}`, STATUSES[status]];
  const values = (kind) => ({ kinds: [kind], target: name, seen: events.at(-1).id });
  const isTarget = events.some((event) => event.id === Number(address.value.query.decision));
  const approach = events.findLast((event) => event.kind === "replace_solution")?.text;
  const summary = html`
    <span class="line"><bdi class="title">${name}</bdi>${badge(...look)}</span>
    ${approach && html`<span>Now: <bdi>${approach}</bdi></span>`}
    ${is_description_outdated
      ? html`<span>Replaced: <s><bdi>${description}</bdi></s></span>`
      : description && html`<span><bdi>${description}</bdi></span>`}
  `;
  const button = ([label, kind]) =>
    html`<${Action} name="decide" values=${values(kind)} aria-label="${label} ${name}">${label}<//>`;
  return html`<li key=${key} data-place=${key} class="decision ${status} ${isTarget ? "target" : ""}">
    <${Fold} name=${key} startsOpen=${isTarget} summary=${summary}>
      <ol class="events">${events.map((event) => eventRow(event, outdated.includes(event.id)))}</ol>
      <div class="buttons">
        ${actions.map(button)}
        ${status === "binding" &&
        html`<${Form} id=${key} label="Reword" title="Reword ${name}" name="decide"
          values=${values("update_constraint")} fields=${[wordingField(description || name)]} />`}
      </div>
    <//>
  </li>`;
}

function eventRow({ kind, text, at, by_user, source_item, source_words }, isOutdated) {
  const source = by_user ? " by you" : source_item ? [" on your message ", itemLink(source_item)] : " by the agent";
  return html`<li>
    ${EVENTS[kind]}${source}, ${ago(at)}${text && html`: <${isOutdated ? "s" : "span"}><bdi>${text}</bdi><//>`}
    ${isOutdated && " (since replaced)"}
    ${source_words && html` (it reports your words as “<bdi>${source_words}</bdi>”)`}
  </li>`;
}
