// Numbers, names and times as people read them.

export const count = (number) => number.toLocaleString();

export const percent = (share, digits = 1) =>
  Number.isFinite(share) ? `${(100 * share).toFixed(digits)}%` : "–";

/** An upper bound, rounded up to three digits so that it never claims too much. */
export function bound(share) {
  const step = 10 ** (Math.floor(Math.log10(share)) - 2);
  return `${Number((100 * Math.ceil(share / step - 1e-6) * step).toPrecision(3))}%`;
}

export const words = (name) => name.replaceAll("_", " ");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** A Unix time, with its date unless that is today. */
export function when(seconds) {
  const moment = new Date(seconds * 1000);
  const time = moment.toLocaleTimeString([], { hourCycle: "h23" });
  const today = moment.toDateString() === new Date().toDateString();
  return today ? time : `${moment.toLocaleDateString([], { dateStyle: "medium" })} ${time}`;
}
