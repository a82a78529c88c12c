// One row of a conversation. A message stands open. A call with its result, or anything else, is one line until opened.

import { addressOf, amend, fold } from "../state/address.js";
import { Forget } from "../parts/form.js";
import { clock, size, when } from "../parts/format.js";
import { html } from "../parts/html.js";
import { plain } from "../parts/text.js";
import { badge, caveat, Fold, threadLink } from "../parts/widgets.js";
import { Edits, ItemText } from "./item_text.js";

const SPEAKERS = { user: "User", teammate: "Teammate", assistant: "Assistant", task: "Task" };
const STATUSES = {
  ok: ["ok", "fine"],
  "no error seen": ["ended", "fine"],
  FAILED: ["failed", "bad"],
  "partly FAILED": ["partly failed", "bad"],
  refused: ["refused", "warning"],
  interrupted: ["interrupted", "warning"],
  "still running": ["left running"],
  "no result": ["no result"],
};

// What the reader opens must not scroll away.
const stopFollowing = () => amend({ follow: null });

export function Row({ row, query, author }) {
  const { item, call } = row;
  const speaker = SPEAKERS[item.kind === "message" ? item.role : item.kind];
  const warning = item.caveat || call?.result?.caveat;
  const isNews = item.kind !== "hint" && warning !== `shared by ${author}`; // which the page's header says
  const isTarget = Boolean(query.item) && [item.id, call?.result?.id].includes(Number(query.item));
  const matchIn = (id) => id === Number(query.item) && [Number(query.start ?? 0), Number(query.end ?? 0)];
  const parts = { ...row, speaker, isTarget, matchIn, thread: query.thread };
  const classes = [speaker ? `said ${item.role}` : "work", item.rewound && "rewound", isTarget && "target"];
  return html`<li class=${classes.filter(Boolean).join(" ")} data-place=${item.id}>
    <${speaker ? Message : Work} ...${parts} />
    ${call?.subagents.map((thread) => html`<p class="subagent">Subagent: ${threadLink(thread)}</p>`)}
    ${isNews && caveat(warning)}
  </li>`;
}

const stamp = ({ at, id }) => html`<time title=${when(at)}>${clock(at)}</time><span class="number">#${id}</span>`;

function Message({ item, speaker, isTarget, matchIn }) {
  const [isWhole, turn] = fold(item.id, isTarget);
  function click() {
    stopFollowing();
    turn();
  }
  const press = ({ key, target }) => key === "Enter" && target.matches("header") && click();
  return html`
    <header data-row tabindex="-1" onKeyDown=${press}>
      <span class="who">${speaker}</span>${item.rewound && badge("rewound")}
      <${Forget} items=${[item.id]} />${stamp(item)}
    </header>
    <div class="text">
      ${isWhole
        ? html`<${ItemText} id=${item.id} match=${matchIn(item.id)} />`
        : html`<div class="stored">${plain(item.text).trim()}${item.is_cut && "…"}</div>`}
      ${item.is_cut && html`<button onClick=${click}>${isWhole ? "Show less" : `Show all ${size(item.size)}`}</button>`}
    </div>
  `;
}

function Work({ item, call, isTarget, matchIn, thread }) {
  const isCode = !["thinking", "summary"].includes(item.kind);
  const summary = html`
    <bdi class="who ${item.kind}" title=${item.label}>${call ? item.tool?.split("__").at(-1) : item.kind}</bdi>
    <bdi class="brief ${isCode ? "code" : ""}">${plain(call?.brief ?? item.text.slice(0, 300))}</bdi>
    ${call?.added > 0 && html`<span class="added">+${call.added}</span>`}
    ${call?.removed > 0 && html`<span class="removed">−${call.removed}</span>`}
    ${item.rewound && badge("rewound")}
    ${call ? badge(...STATUSES[call.status]) : item.failed && badge("failed", "bad")}
    ${stamp(item)}
  `;
  const text = ({ id }) => html`<${ItemText} id=${id} match=${matchIn(id)} isBlock isCode=${isCode} />`;
  const isDiff = call?.added + call?.removed > 0;
  const hasMatch = matchIn(item.id)[1] > 0;
  const history = (file) =>
    html`<a class="link" href=${addressOf("files", { thread, file })}>
      History of <bdi>${file.split("/").at(-1)}</bdi>
    </a>`;
  return html`<${Fold} name=${item.id} startsOpen=${isTarget} summary=${summary} onTurn=${stopFollowing}>
    <div class="text">
      ${isDiff && html`<${Edits} id=${item.id} />`}
      ${isDiff && !hasMatch
        ? html`<${Fold} name="whole${item.id}" summary="The call as it was made">${text(item)}<//>`
        : text(item)}
      ${call?.result && html`<p class="caption">Result #${call.result.id}, ${size(call.result.size)}</p>`}
      ${call?.result && text(call.result)}
      <div class="tools">
        ${call?.files.map(history)}<${Forget} items=${call?.result ? [item.id, call.result.id] : [item.id]} />
      </div>
    </div>
  <//>`;
}
