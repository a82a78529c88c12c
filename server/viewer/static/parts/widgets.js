// Small parts that several pages use.

import { useLayoutEffect, useRef } from "preact/hooks";
import { addressOf, amend, fold } from "../state/address.js";
import { useAnswer } from "../state/server.js";
import { age, when } from "./format.js";
import { html } from "./html.js";

export const badge = (text, tone = "") => html`<span class="badge ${tone}">${text}</span>`;
export const caveat = (text) => text && html`<p class="caveat">${text}</p>`;
export const remark = (text) => text && html`<p class="remark">${withCode(text)}</p>`;
export const ago = (at) => html`<time title=${when(at)}>${age(at)}</time>`;
export const facts = (...parts) =>
  html`<p class="facts">${parts.filter(Boolean).map((part) => html`<bdi>${part}</bdi>`)}</p>`;
export const empty = (title, advice) => html`<div class="empty"><h2>${title}</h2><p>${withCode(advice)}</p></div>`;
export const nothing = (text) => html`<p class="card padded remark">${withCode(text)}</p>`;
export const withCode = (text) => text.split("`").map((part, place) => (place % 2 ? html`<code>${part}</code>` : part));

export const itemLink = (id, text = `#${id}`) => html`<a class="id" href=${addressOf("item", { id })}>${text}</a>`;
export const threadLink = ({ name, title }) =>
  html`<a class="link" href=${addressOf("timeline", { thread: name })}><bdi>${title}</bdi></a>`;

// Draws the server's answer with the function that is its child, and again whenever that changes.
export function Answer({ name, query, children: draw }) {
  const { value, error } = useAnswer(name, query);
  return error ? empty("Nothing to show", error.message) : value !== undefined && draw(value);
}

export function Title({ text }) {
  useLayoutEffect(() => {
    document.title = `${text} · Rethread`;
  }, [text]);
  return html`<h1 tabindex="-1"><bdi>${text}</bdi></h1>`;
}

// Its children are drawn only while it is open.
export function Fold({ name, startsOpen, summary, onTurn, children }) {
  const [isOpen, turn] = fold(name, startsOpen);
  function click(event) {
    event.preventDefault();
    onTurn?.();
    turn();
  }
  return html`<details open=${isOpen}>
    <summary data-row onClick=${click}>${summary}</summary>
    ${isOpen && children}
  </details>`;
}

export function Dialog({ title, onClose, children }) {
  const dialog = useRef();
  useLayoutEffect(() => {
    const [opener, element] = [document.activeElement, dialog.current];
    element.showModal();
    return () => {
      element.close();
      opener.focus({ preventScroll: true });
    };
  }, []);
  return html`<dialog ref=${dialog} aria-label=${title} onCancel=${onClose}><h2>${title}</h2>${children}</dialog>`;
}

// `scrolls` keeps it short.
export function Panel({ title, detail, tools, scrolls, children }) {
  return html`<section class="card panel" aria-label=${title}>
    <header><h2><bdi>${title}</bdi></h2><span>${detail}</span>${tools}</header>
    <div class="body ${scrolls ? "scrolls" : ""}" tabindex=${scrolls ? 0 : null}>${children}</div>
  </section>`;
}

// Links of which one is current. Each choice is [label, address, isCurrent].
export function choices(name, ...options) {
  const link = ([label, href, isCurrent]) => html`<a href=${href} aria-current=${isCurrent}>${label}</a>`;
  return html`<nav class="choices" aria-label=${name}>${options.map(link)}</nav>`;
}

// Each tab is [page, label], and the keys 1 to 9 open them.
export function tabs(name, pages, current, addressFor) {
  const link = ([page, label], place) =>
    html`<a href=${addressFor(page)} data-key=${place + 1} aria-current=${page === current && "page"}>${label}</a>`;
  return html`<nav class="tabs" aria-label=${name}>${pages.map(link)}</nav>`;
}

// Links to the neighbouring windows or versions. One has no address where there is no neighbour.
export function steps(noun, earlier, later) {
  const step = (label, key, arrow, href) =>
    href
      ? html`<a class="step" href=${href} data-key=${key} aria-label=${label} title="${label} (${key})">${arrow}</a>`
      : html`<span class="step" aria-hidden="true">${arrow}</span>`;
  return html`<div class="steps">
    ${step(`Earlier ${noun}`, "[", "‹", earlier)}${step(`Later ${noun}`, "]", "›", later)}
  </div>`;
}

export const more = (label, limit) =>
  html`<button class="more" data-row onClick=${() => amend({ limit })}>${label}</button>`;
