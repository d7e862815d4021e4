import { html, useEffect, useState, Button, Field, Textarea } from "../../kit.js";

function keptDraft(key, text) {
  try {
    if (text === undefined) return sessionStorage.getItem(key) ?? "";
    if (text) sessionStorage.setItem(key, text);
    else sessionStorage.removeItem(key);
  } catch {
    // Without storage, a draft only lasts until the next refresh.
  }
  return "";
}

/** Chromium's undo history holds the nodes of every message sent, until the box leaves the document. */
function empty(box) {
  box.value = "";
  box.parentNode.insertBefore(box, box.nextSibling);
}

/** `closed` says why no message can be typed. `onCancel` is given while a turn is open. */
export function Composer({ agent, closed, inputRef, onSend, onCancel }) {
  const key = `terret.draft.v1/${agent}`;
  const [text, setText] = useState(() => keptDraft(key));
  useEffect(() => void keptDraft(key, text), [text]);

  function submit(event) {
    event.preventDefault();
    const message = inputRef.current.value.trim();
    if (closed || onCancel || !message) return;
    empty(inputRef.current);
    keptDraft(key, "");
    setText("");
    onSend(message);
    inputRef.current.focus();
  }

  function onKeyDown(event) {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
  }

  function cancel() {
    inputRef.current.focus();
    onCancel();
  }

  return html`
    <form class="chat-composer" onSubmit=${submit}>
      <${Field} label="Message" hideLabel>
        <${Textarea} rows="2" value=${text} onValue=${setText} onKeyDown=${onKeyDown} inputRef=${inputRef}
          disabled=${Boolean(closed)} placeholder=${closed || `Message ${agent}`} />
      <//>
      <div class="chat-send">
        <span class="chat-keys muted small">Enter sends. Shift+Enter adds a line.</span>
        ${onCancel && html`<${Button} icon="x" onClick=${cancel}>Cancel turn<//>`}
        <${Button} type="submit" variant="primary" icon="send" disabled=${Boolean(closed || onCancel)}>Send<//>
      </div>
    </form>`;
}
