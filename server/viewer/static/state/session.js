// Signing in, and knowing whether what answers is still the viewer that this page signed in to.

import { go, queryString } from "./address.js";
import { moveOn, openKept } from "./drafts.js";

const STOPPED = "The viewer has stopped. Run `rethread ui`, and this page will carry on.";
const NO_TOKEN = "This page needs its token. Open the address that `rethread ui` printed, and it will carry on.";
const [UNKNOWN_TOKEN, UNKNOWN_NAME] = [401, 421];

let session;
// While there is a doubt, nothing is sent but the question that can end it.
let doubt = new Error(NO_TOKEN);

// The server understood, and said no.
export class Refusal extends Error {}

// The token arrives after the "#", which a browser never sends, and is taken out of the address at once.
// All tabs of this run share it, so the one that the command opens signs the others in too.
export async function signIn(addressBefore) {
  const given = location.hash.match(/^#token=([\w-]+)$/);
  if (!given) return false;
  history.replaceState(null, "", addressBefore || "#/");
  const granted = await send("session", given[1]).catch(() => null);
  if (granted) localStorage.setItem("token", granted.token);
  return true;
}

export async function request(path, options) {
  if (doubt) throw doubt;
  return send(path, session.token, options);
}

// It differs after any change to the store.
export async function storePosition(following) {
  try {
    session ??= await openSession();
    const position = await send(`position${doubt ? "" : queryString({ following })}`, session.token);
    doubt = null;
    return position;
  } catch (error) {
    doubt = error;
    if (session && [UNKNOWN_TOKEN, UNKNOWN_NAME].includes(error.cause)) await moveOn();
    else if (error.cause === UNKNOWN_NAME) location.reload();
    throw error;
  }
}

async function openSession() {
  const opened = await send("session", localStorage.getItem("token"));
  const place = await openKept(opened.seal);
  if (place) go(place, { replace: true });
  return opened;
}

async function send(path, token, options = {}) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`/api/${path}`, { ...options, headers }).catch(() => {
    throw new Error(STOPPED);
  });
  const isProven = !session || response.headers.get("Viewer-Proof") === session.proof;
  if (!isProven && response.status <= 400) throw new Error(STOPPED);
  if (response.ok) return response.json();
  if (response.status === 400) throw new Refusal((await response.json()).error);
  const failure = `The viewer failed with status ${response.status}. Its terminal may say more.`;
  const reason = { [UNKNOWN_TOKEN]: NO_TOKEN, [UNKNOWN_NAME]: STOPPED }[response.status] ?? failure;
  throw new Error(reason, { cause: response.status });
}
