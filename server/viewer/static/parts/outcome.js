// Making a correction, and then saying what it did: with a way to undo it, and the hint as it now is.

import { createContext } from "preact";
import { useContext, useLayoutEffect } from "preact/hooks";
import { address, amend } from "../state/address.js";
import { useLoading } from "../state/place.js";
import { get, look, post } from "../state/server.js";
import { Refusal } from "../state/session.js";
import { Shared } from "../state/shared.js";
import { html } from "./html.js";
import { linkedLines } from "./text.js";
import { Answer, withCode } from "./widgets.js";

// Around what a teammate shared. No correction is offered there.
export const ReadOnly = createContext(false);

const outcome = new Shared(null);
const isCorrecting = new Shared(false);

const textOf = (line) => line.parts.map((part) => part.text).join("");
const memoryOf = ({ thread, project }) => (thread ? ["hint", { thread }] : project ? ["opener", { project }] : []);

// `scope` is the thread or project in view, if it will still be there. The server's answer holds the way back.
export async function correct(name, values, scope = address.value.query) {
  const [memory, query] = memoryOf(scope);
  isCorrecting.set(true);
  try {
    await look(); // so that it goes to no other program
    const before = memory ? (await get(memory, query)).lines.map(textOf) : [];
    const answer = await post(name, { ...query, ...values });
    outcome.set({ ...answer, scope, before: new Set(before) });
    if (answer.path && address.value.page === "notes") amend({ path: answer.path, version: null });
  } finally {
    isCorrecting.set(false);
  }
}

// For a correction that takes one click. It ignores a second, which might land on a row that has moved.
export function Action({ name, values, scope, children, ...attributes }) {
  if (useContext(ReadOnly)) return null;
  // An undo that did not reach the server stays on offer.
  const retry = (error) => !(error instanceof Refusal) && { undo: outcome.value?.undo, scope: outcome.value?.scope };
  function click({ detail: clicks }) {
    if (isCorrecting.value || clicks > 1) return;
    correct(name, values, scope).catch((error) => outcome.set({ error: error.message, ...retry(error) }));
  }
  return html`<button type="button" onClick=${click} ...${attributes}>${children}</button>`;
}

export function Outcome() {
  useLoading(isCorrecting.use());
  const { said, error, undo, scope = {}, before } = outcome.use() ?? {};
  const [memory, query] = error ? [] : memoryOf(scope);
  return html`<aside class="outcome card ${said || error ? "" : "unused"}" aria-label="Last correction">
    <header>
      <p role="status" class=${error ? "refused" : ""}>${error ? withCode(error) : said}</p>
      ${undo && html`<${Action} ...${undo} scope=${scope} data-key="u">Undo <kbd aria-hidden="true">u</kbd><//>`}
      ${(said || error) &&
      html`<button class="quiet" data-key="Escape" aria-label="Close" onClick=${() => outcome.set(null)}>✕</button>`}
    </header>
    ${memory &&
    html`<section class="scrolls" tabindex="0" aria-label="The ${memory} now">
      <h2>The ${memory} now</h2>
      <${Answer} name=${memory} query=${query}>${({ lines }) => html`<${Memory} lines=${lines} before=${before} />`}<//>
    </section>`}
  </aside>`;
}

// With the lines that the correction changed marked, and the first of them in view.
function Memory({ lines, before }) {
  const isNew = (line) => !before.has(textOf(line));
  const first = lines.find(isNew);
  useLayoutEffect(() => {
    document.querySelector(".outcome .new")?.scrollIntoView({ block: "nearest" });
  }, [first && textOf(first)]);
  return linkedLines(lines, { isNew });
}
