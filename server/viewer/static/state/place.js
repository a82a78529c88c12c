// The reader's place on a page: the row `at`, and how far it is from the `top` of the screen. Rows have data-place.

import { useLayoutEffect } from "preact/hooks";
import { address, addressOf, amendQuietly, parse } from "./address.js";

const REST_MILLISECONDS = 120;

let loading = 0;
let isArriving = true;

export const hasArrived = () => !isArriving;

export function isOnScreen(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return bottom > document.querySelector(".bar").offsetHeight && top < innerHeight;
}

const rows = () => [...document.querySelectorAll("[data-place]")];
export const topRow = () => rows().find(isOnScreen);

export function keepPlace() {
  history.scrollRestoration = "manual";
  let resting;
  function saveSoon() {
    clearTimeout(resting);
    resting = setTimeout(savePlace, REST_MILLISECONDS);
  }
  addEventListener("scroll", saveSoon);
  addEventListener("focusin", saveSoon);
  addEventListener("click", savePlace, { capture: true });
  addEventListener("popstate", () => clearTimeout(resting));
}

function savePlace() {
  if (isArriving) return;
  const focused = document.activeElement.closest("[data-place]");
  const row = focused && isOnScreen(focused) ? focused : scrollY > 0 && topRow();
  amendQuietly({ at: row?.dataset?.place, top: row && Math.round(row.getBoundingClientRect().top) });
  const { page, query } = parse();
  const { at, top, open, item, start, end } = query;
  if (query.window) sessionStorage.setItem(placeKey(page, query), JSON.stringify({ at, top, open, item, start, end }));
}

const placeKey = (page, { thread, window }) => addressOf(page, { thread, window });

// The address of a thread's window, at the place where the reader left it.
export function resumed(page, query) {
  return addressOf(page, { ...query, ...JSON.parse(sessionStorage.getItem(placeKey(page, query))) });
}

// The place is restored once all that the page asked for has come.
export function useLoading(isLoading) {
  useLayoutEffect(() => {
    if (!isLoading) return;
    countLoading(1);
    return () => countLoading(-1);
  }, [isLoading]);
}

export function useArrival(visit) {
  useLayoutEffect(() => {
    isArriving = true;
    countLoading(0);
  }, [visit]);
}

function countLoading(change) {
  loading += change;
  const main = document.querySelector("main");
  main.setAttribute("aria-busy", true);
  // Later, since what has just been drawn may ask for more.
  setTimeout(() => {
    if (loading) return;
    if (isArriving) arrive();
    isArriving = false;
    main.removeAttribute("aria-busy");
  });
}

function arrive() {
  const { at, top } = parse().query;
  const row = rows().find((row) => row.dataset.place === at) ?? rows().find((row) => +row.dataset.place >= +at);
  const target = document.querySelector(".target");
  const match = target?.querySelector("mark") ?? target?.querySelector("[data-row]");
  if (address.value.query.follow) scrollTo(0, document.body.scrollHeight);
  else if (row) scrollBy(0, row.getBoundingClientRect().top - Number(top ?? innerHeight / 4));
  else if (match) match.scrollIntoView({ block: "center" });
  else scrollTo(0, 0);

  const focused = document.activeElement;
  if (focused.matches("input, select, dialog *")) return;
  const kept = focused.matches("main :is(a[href], button)") && focused;
  const wanted = (row ?? target)?.querySelector("[data-row]") || kept || document.querySelector("h1");
  wanted?.focus({ preventScroll: true });
}
