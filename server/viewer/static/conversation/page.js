// A thread's windows: the plot of all, then one of them as a conversation.

import { useLayoutEffect } from "preact/hooks";
import { addressOf, amend, changed, go, parse } from "../state/address.js";
import { resumed, topRow } from "../state/place.js";
import { number, plural } from "../parts/format.js";
import { html } from "../parts/html.js";
import { Answer, empty, facts, steps } from "../parts/widgets.js";
import { Handover } from "./handover.js";
import { Plot } from "./plot.js";
import { Rows } from "./rows.js";

const SHOWN = [
  ["Everything", undefined],
  ["Messages", "messages"],
  ["User", "user"],
];

export function ConversationPage({ query, outline }) {
  const [{ thread, show, from, follow }, { windows }] = [query, outline];
  const wanted = Number((!follow && query.window) || windows.at(-1).number);
  // So that a compaction does not move a reader who is not following.
  useLayoutEffect(() => {
    if (query.window !== String(wanted)) amend({ window: wanted });
  });
  const index = windows.findIndex((window) => window.number === wanted);
  if (index < 0)
    return empty("No such window", `This thread has windows ${windows[0].number} to ${windows.at(-1).number}.`);

  const [earlier, window, later] = [windows[index - 1], windows[index], windows[index + 1]];
  const startOf = (window) => addressOf("timeline", { thread, window: window.number, show, from });
  const placeIn = (window) => window && resumed("timeline", { thread, window: window.number, show, from });
  return html`
    <${Plot} outline=${outline} index=${index} addressFor=${startOf} />
    ${window.strategy && html`<${Handover} key=${wanted} thread=${thread} window=${window} previous=${earlier} />`}
    <div class="toolbar">
      ${steps("window", placeIn(earlier), placeIn(later))}
      <h2>Window ${number(wanted)}</h2>
      ${facts(
        plural(window.items, "item"),
        window.tokens && `${later ? "ended at" : "now at"} ${plural(window.tokens, "token")}`,
        from && html`<a class="link" href=${addressOf("search", parse(from).query)}>Back to the search</a>`,
      )}
      <div class="choices" role="group" aria-label="Show">${SHOWN.map((choice) => filter(choice, show))}</div>
      <a class="button" href=${startOf(window)} data-key="s">Start</a>
      <button data-key="f" aria-pressed=${Boolean(follow)} onClick=${() => turnFollowing(query)}>
        ${follow ? "Following" : "Follow"}
      </button>
    </div>
    <${Rows} query=${query} window=${wanted} next=${later && startOf(later)} author=${outline.thread.author} />
  `;
}

function filter([label, show], chosen) {
  const choose = () => go(changed({ show, at: scrollY > 0 && topRow()?.dataset.place }), { replace: true });
  return html`<button aria-pressed=${show === chosen} onClick=${choose}>${label}</button>`;
}

function turnFollowing({ thread, show, from, follow }) {
  if (follow) amend({ follow: null });
  else go(addressOf("timeline", { thread, show, from, follow: true }));
}

// An id alone leads to the thread and window that hold it.
export function ItemRedirect({ query: { id } }) {
  const redirect = (item) => html`<${Redirect} id=${id} ...${item} />`;
  return html`<${Answer} key=${id} name="item" query=${{ id }}>${redirect}<//>`;
}

function Redirect({ id, thread, window }) {
  useLayoutEffect(() => go(addressOf("timeline", { thread, window, item: id }), { replace: true }), []);
}
