import { html, useLayoutEffect, useRef, useState, Button } from "../../kit.js";
import { Turn } from "./turn.js";

/** So many turns are in the page, however long the chat goes on, until the reader asks for earlier ones. */
const PAGE = 20;
const NEAR_PIXELS = 48;

/** It is no live region: the conversation announces whole replies instead of each piece. */
export function Log({ turns, onResend, children }) {
  const [shown, setShown] = useState(PAGE);
  const scroller = useRef(null);
  const view = useRef({ pinned: true, fromEnd: null }).current;
  const last = turns.at(-1);

  useLayoutEffect(() => {
    const box = scroller.current;
    if (last?.state === "sending") view.pinned = true;
    if (view.fromEnd !== null) box.scrollTop = box.scrollHeight - view.fromEnd;
    else if (view.pinned && last) box.scrollTop = box.scrollHeight;
    view.fromEnd = null;
  });

  function onScroll({ currentTarget: box }) {
    view.pinned = box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_PIXELS;
  }

  function showEarlier() {
    const box = scroller.current;
    view.fromEnd = box.scrollHeight - box.scrollTop;
    if (shown + PAGE >= turns.length) box.focus({ preventScroll: true }); // the button is about to go
    setShown(shown + PAGE);
  }

  const earlier = turns.length > shown && html`
    <${Button} class="chat-earlier" size="small" onClick=${showEarlier}>
      Show earlier turns (${turns.length - shown})
    <//>`;
  return html`
    <div class="chat-log" role="region" aria-label="Conversation" tabindex="0" ref=${scroller} onScroll=${onScroll}>
      ${earlier}
      ${last && html`
        <ol class="chat-turns">
          ${turns.slice(-shown).map((turn) => html`<${Turn} key=${turn.id} turn=${turn} onResend=${onResend} />`)}
        </ol>`}
      ${children}
    </div>`;
}
