// The rows around the reader's place. Others are fetched as that moves, so the page never holds many.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { address, amend, parse } from "../state/address.js";
import { hasArrived, topRow } from "../state/place.js";
import { useAnswer } from "../state/server.js";
import { useListener } from "../state/shared.js";
import { day } from "../parts/format.js";
import { html } from "../parts/html.js";
import { empty } from "../parts/widgets.js";
import { Row } from "./row.js";

const NEAR_EDGE_PIXELS = 1000;
const AT_END_PIXELS = 40;

const rowBeingRead = () => topRow() ?? document.querySelector(".items [data-place]");
const isAtEnd = () => document.body.scrollHeight - innerHeight - scrollY < AT_END_PIXELS;

export function Rows({ query, window, next, author }) {
  const { thread, show, follow } = query;
  const [list, lastScroll] = [useRef(), useRef(0)];
  const [around, moveTo] = useCentre(query);
  const { value: page, error } = useAnswer("rows", { thread, window, show, around, at_end: follow });

  useListener(globalThis, "scroll", () => {
    const wentUp = scrollY < lastScroll.current;
    lastScroll.current = scrollY;
    if (!follow) fetchIfNearEdge();
    else if (hasArrived() && wentUp && !isAtEnd()) amend({ follow: null });
  });

  function fetchIfNearEdge() {
    if (!hasArrived() || !list.current || page.around !== Number(around)) return;
    const { top, bottom } = list.current.getBoundingClientRect();
    const needsEarlier = page.has_earlier && top > -NEAR_EDGE_PIXELS;
    const needsLater = page.has_later && bottom < innerHeight + NEAR_EDGE_PIXELS;
    const centre = rowBeingRead().dataset.place;
    if ((needsEarlier || needsLater) && centre !== around) moveTo(centre);
  }

  // Rows come and go above the one that is being read, which must stay where it is.
  const held = rowBeingRead();
  const heldAt = held?.getBoundingClientRect().top;
  useLayoutEffect(() => {
    if (follow) scrollTo(0, document.body.scrollHeight);
    else if (held?.isConnected) scrollBy(0, held.getBoundingClientRect().top - heldAt);
    if (!follow) fetchIfNearEdge();
  });

  if (error) return empty("Nothing to show", error.message);
  if (!page) return null;
  if (!page.rows.length)
    return empty("No items", show ? "This window has none of that kind." : "This window is empty.");
  const dated = page.rows.flatMap((row, place) => {
    const [date, before] = [day(row.item.at), page.rows[place - 1]];
    const isNewDay = before ? day(before.item.at) !== date : !page.has_earlier;
    const shown = html`<${Row} key=${row.item.id} row=${row} query=${query} author=${author} />`;
    return isNewDay ? [html`<li class="day" key="day ${row.item.id}">${date}</li>`, shown] : shown;
  });
  return html`
    <ol class="card items" ref=${list} aria-label="Conversation">${dated}</ol>
    ${next && !page.has_later && html`<a class="more" href=${next} data-row>Go on to the next window</a>`}
  `;
}

// The item that the rows are centred on: at first the one in the address, then the one that was scrolled to.
function useCentre({ item, follow }) {
  const [{ visit }, lastVisit] = [address.value, useRef()];
  const start = useMemo(() => {
    const hasStoppedFollowing = visit === lastVisit.current;
    lastVisit.current = visit;
    return { id: (hasStoppedFollowing ? topRow()?.dataset.place : parse().query.at) ?? item ?? 0 };
  }, [visit, follow]);
  const [moved, setMoved] = useState({});
  return [moved.start === start ? moved.id : start.id, (id) => setMoved({ start, id })];
}
