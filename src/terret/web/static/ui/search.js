// A search box, which passes its text on once the typing pauses.
import { html, useEffect, useState } from "../lib/view.js";
import { Field, Input } from "./controls.js";

const TYPING_MS = 200;

/** What is typed shows until `value` has caught up with it. */
export function Search({ label, value, onValue, class: extra, ...rest }) {
  const [typed, setTyped] = useState(null);
  useEffect(() => {
    if (typed === null) return undefined;
    if (typed === value) return setTyped(null);
    const timer = setTimeout(() => onValue(typed), TYPING_MS);
    return () => clearTimeout(timer);
  }, [typed, value]);
  return html`<${Field} label=${label} hideLabel class=${extra}>
    <${Input} type="search" value=${typed ?? value} onValue=${setTyped} ...${rest} />
  <//>`;
}
