// Buttons, fields and tabs.
import { classes, createContext, html, useContext, useId } from "../lib/view.js";
import { Icon } from "./icons.js";

/** While `busy` it ignores clicks but is not disabled, as that would drop the focus. */
export function Button({ variant = "secondary", size, icon, label, busy, href, class: extra, children, ...rest }) {
  const bare = children === undefined || children === null;
  const shared = {
    class: classes("button", `button-${variant}`, size && `button-${size}`, bare && "button-icon", extra),
    "aria-label": label,
    title: bare ? label : undefined,
  };
  const content = html`${(busy || icon) && html`<${Icon} name=${busy ? "spinner" : icon} />`}${children}`;
  if (href && !rest.disabled) return html`<a href=${href} ...${shared} ...${rest}>${content}</a>`;
  const waiting = busy && { "aria-disabled": "true", "aria-busy": "true", onClick: (event) => event.preventDefault() };
  return html`<button type="button" ...${shared} ...${rest} ...${waiting}>${content}</button>`;
}

const FieldWiring = createContext({});

export function Field({ label, hint, error, optional, hideLabel, class: extra, children }) {
  const id = useId();
  const wiring = {
    id,
    "aria-describedby": classes(hint && `${id}-hint`, error && `${id}-error`) || undefined,
    "aria-invalid": error ? "true" : undefined,
  };
  return html`<div class=${classes("field", extra)}>
    <label for=${id} class=${hideLabel ? "visually-hidden" : "field-label"}>
      ${label}${optional && html` <span class="field-optional">(optional)</span>`}
    </label>
    <${FieldWiring.Provider} value=${wiring}>${children}<//>
    ${hint && html`<div id="${id}-hint" class="field-hint">${hint}</div>`}
    ${error && html`<div id="${id}-error" class="field-error" role="alert">${error.message ?? error}</div>`}
  </div>`;
}

function useControl({ onValue, inputRef, mono, class: extra, ...rest }, eventName) {
  const wiring = useContext(FieldWiring);
  const handler = (event) => {
    onValue?.(event.currentTarget.value);
    rest[eventName]?.(event);
  };
  return {
    ...rest,
    ...wiring,
    "aria-describedby": classes(wiring["aria-describedby"], rest["aria-describedby"]) || undefined,
    "aria-invalid": wiring["aria-invalid"] ?? rest["aria-invalid"],
    class: classes("control", mono && "mono", extra),
    ref: inputRef ?? rest.ref,
    [eventName]: handler,
  };
}

export const Input = (props) => html`<input type="text" autocomplete="off" ...${useControl(props, "onInput")} />`;

export const Textarea = (props) => html`<textarea rows="4" ...${useControl(props, "onInput")} />`;

export function Select({ options = [], children, ...props }) {
  const option = ({ value, label, disabled }) =>
    html`<option key=${value} value=${value} disabled=${disabled}>${label ?? value}</option>`;
  return html`<span class="select">
    <select ...${useControl(props, "onChange")}>${options.map(option)}${children}</select>
    <${Icon} name="chevron-down" />
  </span>`;
}

export function Checkbox({ label, hint, onValue, class: extra, ...rest }) {
  const id = useId();
  const onChange = (event) => onValue?.(event.currentTarget.checked);
  return html`<div class=${classes("checkbox", extra)}>
    <input id=${id} type="checkbox" aria-describedby=${hint && `${id}-hint`} onChange=${onChange} ...${rest} />
    <label for=${id}>${label}</label>
    ${hint && html`<div id="${id}-hint" class="field-hint">${hint}</div>`}
  </div>`;
}

/** One choice among a few. An option with an `icon` shows only that. */
export function Segmented({ label, options, value, onValue, class: extra }) {
  const name = useId();
  const segment = (option) =>
    html`<label key=${option.value} class="segment" title=${option.icon && option.label}>
      <input type="radio" name=${name} checked=${option.value === value} onChange=${() => onValue(option.value)} />
      ${option.icon && html`<${Icon} name=${option.icon} />`}
      <span class=${option.icon && "visually-hidden"}>${option.label}</span>
    </label>`;
  return html`<div class=${classes("segmented", extra)} role="radiogroup" aria-label=${label}>
    ${options.map(segment)}
  </div>`;
}

export function Tabs({ label, tabs, value, onValue, class: extra, children }) {
  const id = useId();
  const current = Math.max(tabs.findIndex((tab) => tab.id === value), 0);
  const onKeyDown = (event) => {
    const wanted = { ArrowRight: current + 1, ArrowLeft: current - 1, Home: 0, End: -1 }[event.key];
    if (wanted === undefined) return;
    event.preventDefault();
    const index = (wanted + tabs.length) % tabs.length;
    event.currentTarget.children[index].focus();
    onValue(tabs[index].id);
  };
  const button = (tab, index) =>
    html`<button
      key=${tab.id}
      id="${id}-${index}"
      type="button"
      role="tab"
      aria-selected=${index === current}
      aria-controls="${id}-panel"
      tabindex=${index === current ? 0 : -1}
      onClick=${() => onValue(tab.id)}
    >
      ${tab.label}
    </button>`;
  return html`<div class=${classes("tabs", extra)}>
    <div role="tablist" aria-label=${label} onKeyDown=${onKeyDown}>${tabs.map(button)}</div>
    <div id="${id}-panel" class="stack loose" role="tabpanel" aria-labelledby="${id}-${current}">${children}</div>
  </div>`;
}
