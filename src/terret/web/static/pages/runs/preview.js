// What the server's admission says of the choices in the New Run form, and how that is shown.
import {
  html, useLayoutEffect, useRef, useState, useData, api, classes, formatCost, formatDuration, formatNumber, url,
  Badge, Button, Card, Disclosure, Icon, Prose, Skeleton,
} from "../../kit.js";

const TYPING_MS = 150;

/** `{data, error, stale, again()}`. While `stale`, the data and the error are about earlier choices. */
export function usePreview(choices) {
  const key = JSON.stringify(choices);
  const [answer, setAnswer] = useState({});
  const [round, setRound] = useState(0);
  const asked = useRef(false);
  const again = () => setRound((count) => count + 1);
  useLayoutEffect(() => {
    const abort = new AbortController();
    const settle = (result) => abort.signal.aborted || setAnswer({ key, ...result });
    const ask = () =>
      api.post("/runs/preview", choices, { signal: abort.signal }).then(
        (data) => settle({ data }),
        (error) => settle({ error }),
      );
    const timer = asked.current ? setTimeout(ask, TYPING_MS) : void ask();
    asked.current = true;
    // Most remedies are commands, so the user comes back from a terminal.
    addEventListener("focus", again, { signal: abort.signal });
    return () => {
      clearTimeout(timer);
      abort.abort();
    };
  }, [key, round]);
  return { data: answer.data, error: answer.error, stale: answer.key !== key, again };
}

/** Each runtime's verdict. When the choices are too incomplete for a preview, readiness is still known. */
export function useRuntimes(preview) {
  const inventory = useData(preview.error ? "/runtimes" : null).data;
  const last = useRef();
  const unjudged = ({ name, ready, problem, next }) => ({
    name, ready, eligible: null, failure: ready ? null : { message: problem, next },
  });
  last.current = preview.data?.runtimes ?? inventory?.map(unjudged) ?? last.current;
  return last.current;
}

export function runtimeOptions(runtimes = []) {
  const option = ({ name, ready, eligible }) => {
    const mark = !ready ? " (not ready)" : eligible === false ? " (not eligible)" : "";
    return { value: name, label: name + mark, disabled: !ready };
  };
  const ordered = [...runtimes.filter(({ ready }) => ready), ...runtimes.filter(({ ready }) => !ready)];
  return [{ value: "", label: "Use agent default" }, ...ordered.map(option)];
}

export function Outcome({ id, preview: { data, error, stale, again } }) {
  const problem = error ?? data?.failure;
  const headline = data?.outcome ?? (error ? "This run cannot start yet." : "Checking what this run will use…");
  return html`
    <div class=${classes("runs-outcome", problem && "blocked")}>
      <${Icon} name=${problem ? "ban" : data ? "success" : "clock"} />
      <div id=${id} class="grow break" role="status" aria-busy=${stale ? "true" : "false"}>
        <p class="strong">${headline}</p>
        ${problem && html`<p><${Prose} text=${problem.message} /></p><p><${Prose} text=${remedy(problem)} /></p>`}
        ${data?.eligible && html`<${Terms} preview=${data} />`}
      </div>
      ${problem && html`<${Button} size="small" variant="ghost" icon="refresh" label="Check again" onClick=${again} />`}
    </div>
  `;
}

function remedy({ code, next }) {
  if (code !== "no-model") return next;
  return "Name one under Model, or store one with `terret config set model PROVIDER:NAME`.";
}

function Terms({ preview: { resolved, limits, accounting, warnings, roles } }) {
  const terms = [
    resolved.policy && `Policy ${resolved.policy}`,
    resolved.revision && "With a harness",
    accounting.state === "metered" ? "Metered" : `Unmetered exception: ${accounting.reason}`,
    limits.readOnly && "Read-only",
    `Up to ${formatDuration(limits.timeoutSeconds)}`,
    limits.maxCostUsd && formatCost(limits.maxCostUsd),
    limits.maxTokens && `${formatNumber(limits.maxTokens)} tokens`,
  ];
  const cast = Object.entries(roles).map(([name, { resolved: own }]) => `${name}: ${own.runtime} on ${own.model}`);
  return html`
    ${(cast.length ? cast : [`Model ${resolved.model}`]).map((line) => html`<p class="muted">${line}</p>`)}
    <p class="muted">${terms.filter(Boolean).join(" · ")}</p>
    ${warnings.map((warning) => html`<p class="text-warning"><${Prose} text=${warning} /></p>`)}
  `;
}

export function RuntimeList({ runtimes }) {
  const list = (some) => html`<ul class="list">${some.map((r) => html`<${Runtime} key=${r.name} ...${r} />`)}</ul>`;
  const unready = runtimes?.filter(({ ready }) => !ready) ?? [];
  return html`
    <${Card} title="Runtimes" description="Readiness, and eligibility for this run.">
      ${runtimes ? list(runtimes.filter(({ ready }) => ready)) : html`<${Skeleton} />`}
      ${unready.length > 0 &&
      html`<${Disclosure} class="runs-unready" summary=${`${unready.length} not ready`}>${list(unready)}<//>`}
    <//>
  `;
}

function Runtime({ name, ready, eligible, failure }) {
  const [tone, label] = !ready
    ? ["neutral", "Not ready"]
    : eligible === false ? ["warning", "Not eligible"] : ["success", eligible ? "Eligible" : "Ready"];
  return html`
    <li class="runs-runtime">
      <div class="row between">
        <a href=${url`/harnesses?runtime=${name}`} class="break">${name}</a>
        <${Badge} tone=${tone}>${label}<//>
      </div>
      ${failure && html`<p class="muted small break"><${Prose} text=${`${failure.message} ${failure.next}`} /></p>`}
    </li>
  `;
}
