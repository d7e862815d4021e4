// A stranger's text, with every character that would show nothing, or reorder its neighbours, spelled out.
import { html } from "../lib/view.js";

const EMOJI = String.raw`\p{Extended_Pictographic}`;
// Tabs, line ends, and what gives an emoji its form or joins it to the next are ordinary text.
const ORDINARY = [
  String.raw`[\t\n]|\r(?:\n|$)`,
  String.raw`(?<=${EMOJI})[\ufe0e\ufe0f]`,
  String.raw`(?<=${EMOJI}[\ufe0f\p{Emoji_Modifier}]?)\u200d(?=${EMOJI})`,
].join("|");
const UNSEEN = String.raw`[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]`;
const FIRST_TAG = 0xe0000;
const MAX_MARKS = 500;
let hidden;

/** Shown and hidden runs in turn. Plain ASCII is spared the pattern, which takes milliseconds to compile. */
function runsOf(text) {
  if (!/[^\t\n -~]/.test(text)) return [text];
  return text.split((hidden ??= new RegExp(`((?:(?!${ORDINARY})${UNSEEN})+)`, "u")));
}

function spell(run) {
  const codes = [...run].map((character) => character.codePointAt(0));
  // Tag characters mirror ASCII, so a model can read what they spell.
  const tags = codes.map((code) => code - FIRST_TAG).filter((code) => code >= 0x20 && code < 0x7f);
  if (tags.length) return `[hidden text: ${tags.map((code) => String.fromCharCode(code)).join("")}]`;
  const first = codes[0].toString(16).toUpperCase().padStart(4, "0");
  return codes.length > 1 ? `[U+${first} and ${codes.length - 1} more]` : `[U+${first}]`;
}

const spelled = (runs) => runs.map((run, index) => (index % 2 ? spell(run) : run));

/** For a place that takes only a string. */
export const reveal = (text) => spelled(runsOf(text)).join("");

/** As `reveal`, and highlighted. The highlights are bounded, since the text may consist of little else. */
export function revealed(text) {
  const parts = spelled(runsOf(text));
  if (parts.length === 1) return text;
  const mark = (part, index) => (index % 2 ? html`<mark class="unseen">${part}</mark>` : part);
  return [...parts.slice(0, 2 * MAX_MARKS).map(mark), parts.slice(2 * MAX_MARKS).join("")];
}

export const Revealed = ({ text }) => revealed(text);

/** For a name that an agent chose, in which a tab or a line end would hide something too. */
export const spelledOut = (name) =>
  name.replace(/[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]/gu, (mark) => `\\u{${mark.codePointAt(0).toString(16)}}`);
