// All that a page shows is in its address: #/PAGE?NAME=VALUE.

import { Shared } from "./shared.js";

// A visit lasts until the reader goes somewhere else. Scrolling and unfolding only amend its address.
export const address = new Shared({ page: "", query: {}, visit: 0 });

export function parse(hash = location.hash) {
  const [, page, query] = hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== false);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const addressOf = (page, query = {}) => `#/${page}${queryString(query)}`;

// The top of the present page, with some of its query changed.
export const changed = (changes) => addressOf(address.value.page, { ...address.value.query, ...changes });

export function go(hash, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", hash);
  announce(address.value.visit + 1);
}

export function amend(changes) {
  amendQuietly(changes);
  announce(address.value.visit);
}

export function amendQuietly(changes) {
  const { page, query } = parse();
  const amended = addressOf(page, { ...query, ...changes });
  if (amended !== location.hash) history.replaceState(null, "", amended);
}

// Whether a row is unfolded, and a function that folds or unfolds it. The address lists those that the reader turned.
export function fold(key, startsOpen = false) {
  const turned = address.value.query.open?.split(",") ?? [];
  const isTurned = turned.includes(String(key));
  const after = isTurned ? turned.filter((other) => other !== String(key)) : [...turned, key];
  return [isTurned !== startsOpen, () => amend({ open: after.join(",") || null })];
}

// `intercept` says whether an address that was typed or followed is no page's.
export function followAddress(intercept) {
  addEventListener("hashchange", async ({ oldURL }) => {
    if (!(await intercept(new URL(oldURL).hash))) announce(address.value.visit + 1);
  });
  announce(1);
}

// Without the place on the page, which changes as the reader scrolls.
function announce(visit) {
  const { page, query } = parse();
  const { at, top, ...rest } = query;
  address.set({ page, query: rest, visit });
}
