// What was typed and not yet saved. Outside this page's memory it is always encrypted, because once the viewer has
// stopped, another program can serve a page at this address.

const NONCE_BYTES = 12;

let key;
let isMoving = false;
let drafts = {};
let storing = Promise.resolve();

export const draftOf = (name) => drafts[name];

export function keepDraft(name, draft) {
  drafts[name] = draft;
  storing = storing.finally(async () => sessionStorage.setItem("kept", await seal({ drafts })));
}

// Loads the page anew, which a restarted viewer leads on to its new origin. The drafts and the place go along.
export async function moveOn() {
  if (isMoving) return;
  isMoving = true;
  // The query only makes it more than a move within the page.
  location.replace(`/?again#kept=${await seal({ drafts, place: location.hash })}`);
}

// Takes what `moveOn` brought out of the address. It can be read once the page is signed in.
export function receiveKept() {
  if (!location.hash.startsWith("#kept=")) return;
  sessionStorage.setItem("kept", location.hash.slice("#kept=".length));
  history.replaceState(null, "", "/#/");
}

// Gives the place that came with the drafts, if one did.
export async function openKept(encodedKey) {
  key = await crypto.subtle.importKey("raw", bytesOf(encodedKey), "AES-GCM", false, ["encrypt", "decrypt"]);
  const kept = await unseal(sessionStorage.getItem("kept")).catch(() => ({ drafts })); // none, or another store's
  drafts = kept.drafts;
  sessionStorage.setItem("kept", await seal({ drafts }));
  return kept.place;
}

async function seal(value) {
  const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
  const plain = new TextEncoder().encode(JSON.stringify(value));
  const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, key, plain);
  return btoa([...iv, ...new Uint8Array(sealed)].map((byte) => String.fromCharCode(byte)).join(""));
}

async function unseal(encoded) {
  const bytes = bytesOf(encoded);
  const [iv, sealed] = [bytes.slice(0, NONCE_BYTES), bytes.slice(NONCE_BYTES)];
  return JSON.parse(new TextDecoder().decode(await crypto.subtle.decrypt({ name: "AES-GCM", iv }, key, sealed)));
}

const bytesOf = (encoded) => Uint8Array.from(atob(encoded), (character) => character.charCodeAt(0));
