// What surrounds every page, and the screens that stand in for one.
import { hasToken, setToken } from "../lib/api.js";
import { html, useLayoutEffect, useState } from "../lib/view.js";
import { WaitingCard } from "../pages/browser/waiting.js";
import { Button, Field, Input, Segmented } from "./controls.js";
import { Empty, Notice } from "./feedback.js";
import { Icon, Mark } from "./icons.js";
import { Card, Page } from "./layout.js";

const PLACES = [
  ["/runs", "Runs", "runs"],
  ["/agents", "Agents", "agent"],
  ["/harnesses", "Harnesses", "harness"],
  ["/tasks", "Tasks", "tasks"],
  ["/skills", "Skills", "skills"],
  ["/comparisons", "Comparisons", "compare"],
  ["/context", "Context", "context"],
  ["/browser", "Browser", "shield"],
];
const served = JSON.parse(document.getElementById("app").dataset.pages);
if ("/cluster" in served) PLACES.push(["/cluster", "Cluster", "cluster"]);
const THEMES = [
  { value: "system", label: "System theme", icon: "monitor" },
  { value: "light", label: "Light theme", icon: "sun" },
  { value: "dark", label: "Dark theme", icon: "moon" },
];

function ThemeSwitch() {
  const [theme, setTheme] = useState(document.documentElement.dataset.theme);
  const choose = (value) => {
    document.documentElement.dataset.theme = value;
    setTheme(value);
    try {
      localStorage.setItem("terret.theme", value);
    } catch {
      // Storage is switched off, so the choice lasts as long as this page.
    }
  };
  return html`<${Segmented} class="theme-switch" label="Theme" options=${THEMES} value=${theme} onValue=${choose} />`;
}

function skipToContent(event) {
  event.preventDefault();
  document.querySelector("main h1")?.focus();
}

export function Frame({ path, offline, children }) {
  const section = `/${path.split("/")[1]}`;
  const link = ([href, label, icon]) =>
    html`<a href=${href} aria-current=${href === section ? "page" : undefined}><${Icon} name=${icon} />${label}</a>`;
  return html`<div class="frame">
    <header class="sidebar">
      <a class="skip-link" href="#main" onClick=${skipToContent}>Skip to content</a>
      <a class="brand" href="/runs"><${Mark} />Terret</a>
      <nav aria-label="Main">${PLACES.map(link)}</nav>
      <${ThemeSwitch} />
    </header>
    <main id="main">${section !== "/browser" && html`<${WaitingCard} />`}${children}</main>
    <div class="connection" role="status">
      ${offline && html`<${Notice} tone="warning" icon="offline">The studio does not answer. Reconnecting…<//>`}
    </div>
  </div>`;
}

/** Asks for the token. The start URL may be pasted whole. */
export function Gate() {
  const [text, setText] = useState("");
  const refused = hasToken();
  useLayoutEffect(() => {
    document.title = "Token needed · Terret";
    document.querySelector("input").focus();
  }, []);
  const submit = (event) => {
    event.preventDefault();
    if (text.trim()) setToken(/^https?:.*[?&]token=([^&#\s]+)/.exec(text.trim())?.[1] ?? text.trim());
  };
  const hint = html`Or paste the whole address. If you set <code>TERRET_TOKEN</code>, give its value.`;
  return html`<main class="gate">
    <${Mark} />
    <h1 id="gate-title">${refused ? "That token was not accepted" : "The studio needs its token"}</h1>
    <p class="muted">
      ${refused ? "The token changes each time the studio starts. " : "It can run code, so it serves only you. "}
      Open the address that <code>terret studio</code> printed in your terminal.
    </p>
    <${Card}>
      <form class="stack" onSubmit=${submit}>
        <${Field} label="Token" hint=${hint}>
          <${Input} type="password" required mono aria-describedby="gate-title" value=${text} onValue=${setText} />
        <//>
        <${Button} type="submit" variant="primary">Open the studio<//>
      </form>
    <//>
  </main>`;
}

export function NotFound() {
  const home = html`<${Button} variant="primary" href="/runs">Go to runs<//>`;
  return html`<${Page} title="Page not found">
    <${Empty} icon="search" title="Nothing is at this address" actions=${home}>
      Check it for a slip, or choose a page from the menu.
    <//>
  <//>`;
}

export function Broken({ error }) {
  const reload = html`<${Button} variant="primary" icon="refresh" onClick=${() => location.reload()}>Reload<//>`;
  return html`<${Page} title="This page cannot be shown">
    <${Empty} class="empty-error" icon="warning" title="It failed, which is a bug in Terret" actions=${reload}>
      ${`${error}`}
    <//>
  <//>`;
}
