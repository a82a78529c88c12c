import { execFile } from "node:child_process";

const PATIENCE_MS = 15_000;
const answers = new Map();

/** Rethread's text for an event, which is often empty; undefined if Rethread failed. It never throws. */
function relay(event) {
  return new Promise((resolve) => {
    const options = { timeout: PATIENCE_MS, windowsHide: true };
    const done = (error, text, complaint) => resolve(error || (complaint && !text) ? undefined : text);
    const hook = execFile(HOOK[0], HOOK.slice(1), options, done);
    hook.stdin.on("error", () => {}).end(JSON.stringify(event));
  }).catch(() => undefined);
}

/**
 * The text to put after each message of a model request. The client stores none of it, so answers are kept and
 * repeated, and its prompt cache stays valid.
 *
 * A message is `{ id, isSummary, prompt }`. `session` holds the fields that every event has.
 */
async function additions(session, messages, usedTokens) {
  const keys = messages.map((message) => `${session.thread} ${message.id}`);
  async function ask(index, event) {
    if (index >= 0 && answers.get(keys[index]) === undefined) {
      answers.set(keys[index], await relay({ ...session, ...event }));
    }
  }
  const summary = messages.findLastIndex((message) => message.isSummary);
  await ask(summary, { moment: "new_window" });
  // A conversation that is resumed in its first window has lost its opener.
  if (summary < 0 && messages.length > 1) await ask(0, { moment: "start" });
  const prompt = messages.at(-1)?.prompt;
  if (prompt) {
    await ask(messages.length - 1, { moment: "prompt", prompt });
  } else if (usedTokens > session.context_window / 2) {
    // No reminder is due earlier, so most steps need not wait for a process to start.
    await ask(messages.length - 1, { moment: "after_tools" });
  }
  return keys.map((key) => answers.get(key));
}

/** The messages, each followed by its text, if it has one, as the message that `make` makes of it. */
function interleaved(messages, texts, make) {
  return messages.flatMap((message, n) => (texts[n] ? [message, make(texts[n], message)] : message));
}
