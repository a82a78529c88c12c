// Calls to the server, with the token.

import { queryString } from "./address.js";

// The token arrives after the "#", which a browser never sends, and is taken out of the address at once.
export async function signIn() {
  const given = location.hash.match(/^#token=([\w-]+)$/);
  if (!given) return;
  history.replaceState(null, "", "#/");
  localStorage.setItem("token", (await request("GET", "session", {}, given[1])).token);
}

export const get = (name, query = {}) => request("GET", name, query);
export const post = (name, query) => request("POST", name, query);

async function request(method, name, query, token = localStorage.getItem("token")) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`/api/${name}${queryString(query)}`, { method, headers }).catch(() => {
    throw new Error("The viewer has stopped. Run `rethread ui` again.");
  });
  if (response.ok) return response.json();
  if (response.status === 401)
    throw new Error("This page needs its token. Open the address that `rethread ui` printed.");
  if (response.status === 400) throw new Error((await response.json()).error);
  throw new Error(`The viewer failed with status ${response.status}. Its terminal may say more.`);
}
