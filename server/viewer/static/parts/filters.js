// Controls that each change one value in the address.

import { address, changed, go } from "../state/address.js";
import { projectName } from "./format.js";
import { html } from "./html.js";

const set = (name, value) => go(changed({ [name]: value, limit: null, open: null }), { replace: true });

// Each option is [value, label]. The first, whose value is null, leaves the filter off.
export function menu(name, label, options) {
  const chosen = address.value.query[name] ?? null;
  const change = ({ target }) => set(name, options[target.selectedIndex][0]);
  return html`<select name=${name} aria-label=${label} class=${chosen === null ? "" : "set"} onChange=${change}>
    ${options.map(([value, text]) => html`<option key=${value} selected=${value === chosen}>${text}</option>`)}
  </select>`;
}

export function toggle(name, label) {
  const change = ({ target }) => set(name, target.checked);
  return html`<label class="toggle">
    <input type="checkbox" checked=${name in address.value.query} onChange=${change} />${label}
  </label>`;
}

// The browser holds what is being typed, so that drawing the page again does not take it away.
export function field(name, label, size) {
  const value = address.value.query[name] ?? "";
  const change = ({ target }) => set(name, target.value.trim() || null);
  const look = { class: value && "set", size, placeholder: label, "aria-label": label };
  return html`<input key=${value} defaultValue=${value} onChange=${change} ...${look} />`;
}

export function projectAndClient(counts) {
  const distinct = (name) => [...new Set(counts.map((row) => row[name]))].sort();
  const projects = distinct("project").map((path) => [path, projectName(path) + (path && ` (${path})`)]);
  projects.sort(([, first], [, second]) => first.localeCompare(second));
  return [
    menu("project", "Project", [[null, "All projects"], ...projects]),
    menu("client", "Client", [[null, "All clients"], ...distinct("client").map((name) => [name, name])]),
  ];
}
