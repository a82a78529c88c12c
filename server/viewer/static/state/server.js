// Calls to the server, and asking again when the store changes.

import { useLayoutEffect, useState } from "preact/hooks";
import { address, queryString } from "./address.js";
import { useLoading } from "./place.js";
import { Refusal, request, storePosition } from "./session.js";
import { Shared } from "./shared.js";

const LOOK_MILLISECONDS = 300;

// Why the server cannot be asked, if it cannot.
export const trouble = new Shared("");
const changes = new Shared(0);
// The number of the latest change that was made on this page, which is busy until it shows that.
const ownChange = new Shared(0);
let position;

export const get = (name, query = {}) => request(name + queryString(query));

export async function post(name, values) {
  try {
    return await request(name, { method: "POST", body: JSON.stringify(values) });
  } finally {
    await look();
    ownChange.set(changes.value);
  }
}

export async function watchStore() {
  if (!document.hidden || !position) await look();
  setTimeout(watchStore, LOOK_MILLISECONDS);
}

export async function look() {
  const before = position;
  try {
    const minute = Math.floor(Date.now() / 60_000); // so that ages stay true
    position = `${await storePosition(address.value.query.thread)} ${minute}`;
    trouble.set("");
  } catch (error) {
    position = null;
    trouble.set(error.message);
  }
  if (position !== before && position !== null) changes.set(changes.value + 1);
}

// An answer that is kept up to date: { value } or { error }. The last one stays until the next has come.
export function useAnswer(name, query = {}) {
  const path = name + queryString(query);
  const [answer, setAnswer] = useState({});
  useLayoutEffect(() => {
    let isWanted = true;
    async function keepAsking() {
      while (isWanted) {
        const [seen, start] = [changes.value, performance.now()];
        const { value, error } = await request(path).then((value) => ({ value }), (error) => ({ error }));
        const keeps = (old) => error && !(error instanceof Refusal) && old.path === path;
        if (isWanted) setAnswer((old) => (keeps(old) ? { ...old, seen } : { path, value, error, seen }));
        // So that a slow question takes at most half of the server's time.
        await new Promise((resolve) => setTimeout(resolve, performance.now() - start));
        await changes.changeFrom(seen);
      }
    }
    keepAsking();
    return () => (isWanted = false);
  }, [path]);
  const isOutdated = answer.seen < ownChange.use();
  useLoading(answer.path !== path || isOutdated);
  return answer;
}
