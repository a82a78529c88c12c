// Small parts that several pages use.

import { addressOf } from "./address.js";
import { h } from "./dom.js";
import { age, when } from "./format.js";

export const badge = (text, tone = "") => h("span", { class: `badge ${tone}` }, text);
export const caveat = (text) => text && h("p", { class: "caveat" }, text);
export const ago = (at) => h("time", { title: when(at) }, age(at));
export const facts = (...parts) =>
  h(
    "p",
    { class: "facts" },
    parts.filter(Boolean).map((part) => h("span", {}, part)),
  );
export const empty = (title, advice) => h("div", { class: "empty" }, h("h2", {}, title), h("p", {}, withCode(advice)));

export const itemLink = (id, text = `#${id}`) => h("a", { class: "id", href: addressOf("item", { id }) }, text);
export const threadLink = (thread) => h("a", { href: addressOf("timeline", { thread: thread.name }) }, thread.title);

// Links of which one is current. Each choice is [label, address, isCurrent].
export function choices(name, ...options) {
  const link = ([label, href, isCurrent]) =>
    h("a", { href, id: `${name}-${label}`.replaceAll(" ", "-"), "aria-current": isCurrent && "true" }, label);
  return h("nav", { class: "choices", "aria-label": name }, options.map(link));
}

// A link to the neighbouring window or version, which has no address where there is none.
export function step(isLater, noun, href) {
  const [word, key, arrow] = isLater ? ["Later", "]", "›"] : ["Earlier", "[", "‹"];
  const label = `${word} ${noun}`;
  return h("a", { class: "step", id: `step-${word}`, href, "data-key": key, "aria-label": label, title: label }, arrow);
}

// A button that says so if its work fails. It ignores a second click, which might land on a row that has moved.
export function action(label, work, attributes = {}) {
  async function click({ currentTarget: button, detail: clicks }) {
    if (button.ariaBusy || clicks > 1) return;
    button.ariaBusy = "true";
    await work(button).catch(complain);
    button.ariaBusy = null;
  }
  return h("button", { type: "button", ...attributes, on: { click } }, label);
}

let fading;

export function announce(text) {
  const status = document.getElementById("status");
  status.textContent = text;
  clearTimeout(fading);
  fading = setTimeout(() => status.replaceChildren(), 4000 + 40 * text.length);
}

export const complain = (error) => announce(error.message);

function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}
