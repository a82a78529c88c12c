// All that a page shows is in its address: #/PAGE?NAME=VALUE.

export function current() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}

export function queryString(query) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== false);
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

export const addressOf = (page, query = {}) => `#/${page}${queryString(query)}`;

// The present page, with some of its query changed.
export function changed(changes) {
  const { page, query } = current();
  return addressOf(page, { ...query, ...changes });
}

export function go(address, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", address);
  refresh();
}

export const refresh = () => dispatchEvent(new HashChangeEvent("hashchange"));
