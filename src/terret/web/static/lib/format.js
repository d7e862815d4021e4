// Figures and times as text. What is not known is never shown as zero.
export const UNKNOWN = "Unknown";

const known = (format) => (value) => (Number.isFinite(value) ? format(value) : UNKNOWN);
const trimmed = (number, digits) => `${Number(number.toFixed(digits))}`;
// By hand, because the first use of Intl costs a page tens of milliseconds.
const grouped = (text) => text.replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
const twoDigits = (number) => `${number}`.padStart(2, "0");
const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

function scaled(number, step, units) {
  let index = 0;
  for (; index < units.length - 1 && Math.abs(number) >= step - 0.05; index += 1) number /= step;
  return trimmed(number, 1) + units[index];
}

export const formatNumber = known((number) => grouped(trimmed(number, 3)));
export const formatCompact = known((number) => scaled(number, 1000, ["", "k", "M", "B"]));
export const formatBytes = known((bytes) => scaled(bytes, 1024, [" B", " KiB", " MiB", " GiB"]));

export const formatCost = known((usd) => {
  const size = Math.abs(usd);
  if (size > 0 && size < 0.0001) return usd > 0 ? "<$0.0001" : ">-$0.0001";
  return `${usd < 0 ? "-" : ""}$${grouped(size.toFixed(size > 0 && size < 0.1 ? 4 : 2))}`;
});

export const formatDuration = known((seconds) => {
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.5) return `${trimmed(seconds, seconds < 10 ? 1 : 0)} s`;
  const whole = Math.round(seconds);
  const [count, large, small] = whole < 3600 ? [whole, "min", "s"] : [Math.floor(whole / 60), "h", "min"];
  return `${Math.floor(count / 60)} ${large}${count % 60 ? ` ${count % 60} ${small}` : ""}`;
});

const dated = (format) => (value) => {
  const date = new Date(value ?? NaN);
  return Number.isNaN(date.getTime()) ? UNKNOWN : format(date);
};
const day = (date) => `${date.getDate()} ${MONTHS[date.getMonth()]} ${date.getFullYear()}`;

/** In the browser's time zone. */
export const formatTime = dated(
  (date) => `${day(date)}, ${[date.getHours(), date.getMinutes(), date.getSeconds()].map(twoDigits).join(":")}`,
);

export const formatAgo = dated((date) => {
  const minutes = (Date.now() - date) / 60_000;
  const size = Math.floor(Math.abs(minutes));
  if (size < 1) return "Just now";
  if (size >= 14 * 1440) return day(date);
  const hours = Math.floor(size / 60);
  const span = size < 60 ? `${size} min` : hours < 24 ? `${hours} h` : plural(Math.floor(hours / 24), "day");
  return minutes > 0 ? `${span} ago` : `in ${span}`;
});

export const shortDigest = (digest) => (digest ? digest.replace(/^.*sha256:/, "").slice(0, 12) : UNKNOWN);

export const plural = (count, one, many = `${one}s`) => `${formatNumber(count)} ${count === 1 ? one : many}`;

/** "policy-denied" as "Policy denied". */
export const sentence = (name) => (name ? name[0].toUpperCase() + name.slice(1).replace(/[-_]/g, " ") : UNKNOWN);
