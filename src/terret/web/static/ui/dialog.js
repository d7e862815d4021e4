// Modal dialogs, on the browser's own <dialog>.
import { useAction } from "../lib/data.js";
import { classes, html, useId, useLayoutEffect, useRef } from "../lib/view.js";
import { Button } from "./controls.js";
import { ErrorNotice } from "./feedback.js";

const FOCUSABLE = "a[href], button, input, select, textarea, summary, [tabindex]";
const NO_GESTURE = {
  message: "Nothing was done, as this needs a click or a key press of your own.",
  next: "Press the button yourself.",
};

/** Whether a person, and not a script, caused `event`. */
const isGesture = (event) => event?.isTrusted === true && (navigator.userActivation?.isActive ?? true);

// A modal makes the page inert, but Tab would still leave it for the browser's own controls.
function keepFocusInside(event) {
  if (event.key !== "Tab") return;
  const stops = [...event.currentTarget.querySelectorAll(FOCUSABLE)].filter(
    (element) => !element.disabled && element.tabIndex >= 0 && element.getClientRects().length,
  );
  const [edge, other] = event.shiftKey ? [stops[0], stops.at(-1)] : [stops.at(-1), stops[0]];
  if (document.activeElement !== edge) return;
  event.preventDefault();
  other.focus();
}

function returnFocus(opener) {
  if (document.querySelector("dialog[open]") || document.activeElement !== document.body) return;
  if (opener?.isConnected) opener.focus();
  if (document.activeElement === document.body) document.querySelector("h1")?.focus({ preventScroll: true });
}

/** Open for as long as it is mounted. Focus then returns to what had it, or to the heading if that is gone. */
export function Dialog({ title, onClose, actions, notice, wide, class: extra, children }) {
  const id = useId();
  const dialog = useRef();
  useLayoutEffect(() => {
    const [element, opener] = [dialog.current, document.activeElement];
    element.showModal();
    element.querySelector("[autofocus], .dialog-body :is(input, select, textarea)")?.focus();
    return () => {
      element.close();
      queueMicrotask(() => returnFocus(opener));
    };
  }, []);
  const onCancel = (event) => {
    event.preventDefault();
    onClose();
  };
  // A second Escape closes a dialog whatever its page says, so one that is still mounted opens again.
  const reopen = ({ currentTarget: element }) => element.isConnected && !element.open && element.showModal();
  return html`<dialog
    ref=${dialog}
    class=${classes("dialog", wide && "dialog-wide", extra)}
    aria-labelledby=${id}
    onCancel=${onCancel}
    onClose=${reopen}
    onKeyDown=${keepFocusInside}
  >
    <div class="dialog-header">
      <h2 id=${id}>${title}</h2>
      <${Button} variant="ghost" size="small" icon="x" label="Close" onClick=${() => onClose()} />
    </div>
    <div class="dialog-body" tabindex="0" role="group" aria-label="Details">${children}</div>
    ${notice && html`<div class="dialog-notice">${notice}</div>`}
    ${actions && html`<div class="dialog-actions">${actions}</div>`}
  </dialog>`;
}

/** Asks before `onConfirm`, which only a person's own click or key press can set off. */
export function Confirm({ confirmLabel = "Confirm", onConfirm, onClose, tone, disabled, children, ...rest }) {
  const confirming = useAction(async (event) => {
    if (!isGesture(event)) throw NO_GESTURE;
    await onConfirm(event);
    onClose();
  });
  const close = () => confirming.busy || onClose();
  const variant = tone === "danger" ? "danger" : "primary";
  const actions = html`
    <${Button} autofocus onClick=${close}>Cancel<//>
    <${Button} variant=${variant} busy=${confirming.busy} disabled=${disabled} onClick=${confirming.run}>
      ${confirmLabel}
    <//>
  `;
  const notice = confirming.error && html`<${ErrorNotice} error=${confirming.error} />`;
  return html`<${Dialog} onClose=${close} actions=${actions} notice=${notice} ...${rest}>${children}<//>`;
}
