// What stands above every page: the search box, the list of keys, and word that the server has gone.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { address, addressOf, go, parse } from "../state/address.js";
import { trouble } from "../state/server.js";
import { html } from "./html.js";
import { Dialog, withCode } from "./widgets.js";

const PAUSE_MILLISECONDS = 80;
const KEYS = [
  [["/"], "Search"],
  [["j", "k"], "Next and previous row"],
  [["Enter"], "Open or fold the row"],
  [["[", "]"], "Earlier and later window, or version"],
  [["s"], "Go to the start of the window"],
  [["f"], "Go to the end of the thread, and follow it"],
  [["1", "…", "7"], "The tabs of a thread or project"],
  [["u"], "Undo the last correction"],
  [["g"], "All threads"],
  [["Esc"], "Leave the search box, or close what is open"],
];

export function Bar({ page, query }) {
  const problem = trouble.use();
  return html`<header class="bar">
    <a class="brand" href="#/" data-key="g" aria-label="Rethread: all threads">
      <img src="/static/icon.svg" alt="" width="24" height="24" /><span>Rethread</span>
    </a>
    <${SearchBox} search=${searchOf({ page, query })} />
    <${Keys} />
    <p class="trouble" role="alert">${problem && withCode(problem)}</p>
  </header>`;
}

// The search that this page is or was opened from. A new one starts out narrowed to what the page shows.
function searchOf({ page, query }) {
  if (page === "search") return query;
  return query.from ? parse(query.from).query : { thread: query.thread, project: query.project, client: query.client };
}

function SearchBox({ search: { q = "", thread, project } }) {
  const [box, pause] = [useRef(), useRef(null)];
  useLayoutEffect(() => {
    if (pause.current === null && box.current.value !== q) box.current.value = q;
  }, [q, address.value.visit]);

  function search() {
    pause.current = null;
    const [typed, isSearching] = [box.current.value, address.value.page === "search"];
    const filters = searchOf(address.value);
    const { thread, project, client } = filters;
    if (typed.trim()) go(addressOf("search", { ...filters, q: typed, limit: null }), { replace: isSearching });
    else if (isSearching) go(addressOf(thread ? "timeline" : "", { thread, project, client }), { replace: true });
  }
  function input() {
    clearTimeout(pause.current);
    pause.current = setTimeout(search, PAUSE_MILLISECONDS);
  }
  const placeholder = `Search ${thread ? "this thread" : project ? "this project" : "history and notes"}`;
  return html`<div class="finder" role="search">
    <input id="query" type="search" ref=${box} onInput=${input} aria-label="Search" placeholder=${placeholder}
      dir="auto" autocomplete="off" spellcheck=${false} />
    <kbd aria-hidden="true">/</kbd>
  </div>`;
}

function Keys() {
  const [isOpen, setOpen] = useState(false);
  const close = () => setOpen(false);
  const entry = ([keys, effect]) => html`<dt>${keys.map((key) => html`<kbd>${key}</kbd>`)}</dt><dd>${effect}</dd>`;
  return html`
    <button class="quiet keys" data-key="?" onClick=${() => setOpen(true)}>Keys <kbd aria-hidden="true">?</kbd></button>
    ${isOpen &&
    html`<${Dialog} title="Keys" onClose=${close}>
      <dl>${KEYS.map(entry)}</dl>
      <button onClick=${close}>Close</button>
    <//>`}
  `;
}
