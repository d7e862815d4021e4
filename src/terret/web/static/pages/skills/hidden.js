// A stranger's text, with every character that would show nothing, or reorder its neighbours, spelled out.
import { html } from "../../kit.js";

// Tabs, line ends, and the one selector that gives a symbol its emoji form are ordinary text.
const ORDINARY = String.raw`[\t\n]|\r\n|(?<=\p{Extended_Pictographic})[\ufe0e\ufe0f]`;
const UNSEEN = String.raw`[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]`;
const HIDDEN = new RegExp(`((?:(?!${ORDINARY})${UNSEEN})+)`, "u");
const FIRST_TAG = 0xe0000;
const MAX_MARKS = 500;

function spell(run) {
  const codes = [...run].map((character) => character.codePointAt(0));
  // Tag characters mirror ASCII, so a model can read what they spell.
  const tags = codes.map((code) => code - FIRST_TAG).filter((code) => code >= 0x20 && code < 0x7f);
  if (tags.length) return `[hidden text: ${tags.map((code) => String.fromCharCode(code)).join("")}]`;
  const first = codes[0].toString(16).toUpperCase().padStart(4, "0");
  return codes.length > 1 ? `[U+${first} and ${codes.length - 1} more]` : `[U+${first}]`;
}

/** For a place that takes only a string. */
export function reveal(text) {
  return text.split(HIDDEN).map((part, index) => (index % 2 ? spell(part) : part)).join("");
}

/** As `reveal`, and highlighted. The highlights are bounded, since the text may consist of little else. */
export function Revealed({ text }) {
  const parts = text.split(HIDDEN);
  const marked = parts
    .slice(0, 2 * MAX_MARKS)
    .map((part, index) => (index % 2 ? html`<mark class="skills-hidden">${spell(part)}</mark>` : part));
  return html`${marked}${reveal(parts.slice(2 * MAX_MARKS).join(""))}`;
}
