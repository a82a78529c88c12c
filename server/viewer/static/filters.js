// Controls that each change one value in the address.

import { changed, current, go } from "./address.js";
import { h } from "./dom.js";
import { projectName } from "./format.js";

const set = (name, value) => go(changed({ [name]: value, limit: null }), { replace: true });

// Each option is [value, label]. The first, whose value is null, leaves the filter off.
export function menu(name, label, options) {
  const chosen = current().query[name] ?? null;
  const change = ({ target }) => set(name, options[target.selectedIndex][0]);
  return h(
    "select",
    { id: `filter-${name}`, "aria-label": label, class: chosen !== null && "set", on: { change } },
    options.map(([value, text]) => h("option", { selected: value === chosen }, text)),
  );
}

export function toggle(name, label) {
  const change = ({ target }) => set(name, target.checked);
  const input = h("input", {
    id: `filter-${name}`,
    type: "checkbox",
    checked: name in current().query,
    on: { change },
  });
  return h("label", { class: "toggle" }, input, label);
}

export function field(name, label) {
  const value = current().query[name];
  const change = ({ target }) => set(name, target.value.trim() || null);
  const attributes = { id: `filter-${name}`, "aria-label": label, placeholder: label, class: value && "set", size: 9 };
  return h("input", { ...attributes, value, on: { change } });
}

export function projectAndClient(counts) {
  const distinct = (name) => [...new Set(counts.map((row) => row[name]))];
  const projects = distinct("project").map((path) => [
    path,
    path ? `${projectName(path)} (${path})` : projectName(path),
  ]);
  projects.sort(([, first], [, second]) => first.localeCompare(second));
  return [
    menu("project", "Project", [[null, "All projects"], ...projects]),
    menu("client", "Client", [
      [null, "All clients"],
      ...distinct("client")
        .sort()
        .map((name) => [name, name]),
    ]),
  ];
}
