// Numbers, times and names, in words.

const compactNumber = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const dateAndTime = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const dateOnly = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const timeOnly = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const fullDate = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const ACTIVE_SECONDS = 120;
const AGES = [
  [86400, "d"],
  [3600, "h"],
  [60, "min"],
];
const SIZES = [
  [1e9, "GB"],
  [1e6, "MB"],
  [1e3, "kB"],
];

export const number = (count) => count.toLocaleString("en");
export const compact = (count) => compactNumber.format(count).replace("K", "k");
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const when = (at) => dateAndTime.format(at * 1000);
export const clock = (at) => timeOnly.format(at * 1000);
export const day = (at) => fullDate.format(at * 1000);
export const isActive = (thread) => Date.now() / 1000 - thread.updated_at < ACTIVE_SECONDS;
export const projectName = (project) => project.split(/[\\/]/).findLast(Boolean) ?? "No project";

export function age(at) {
  const seconds = Date.now() / 1000 - at;
  if (seconds > 14 * 86400) return dateOnly.format(at * 1000);
  const [unit, name] = AGES.find(([unit]) => seconds >= unit) ?? [];
  return unit ? `${Math.floor(seconds / unit)} ${name} ago` : "just now";
}

export function size(bytes) {
  const [unit, name] = SIZES.find(([unit]) => bytes >= unit) ?? [];
  return unit ? `${(bytes / unit).toFixed(1)} ${name}` : `${bytes} B`;
}
