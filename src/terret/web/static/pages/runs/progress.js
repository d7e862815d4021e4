// A run's progress, live or replayed from its recording.
import {
  html, useEffect, useLayoutEffect, useRef, useState, useAction, useStream, api, classes, formatCost, formatNumber,
  plural, sentence, url, Button, Card, Component, ErrorNotice, Icon, Prose, Skeleton, ToolCall,
} from "../../kit.js";
import { Markdown } from "../../ui/markdown.js";
import { Timeline } from "./timeline.js";

const NOTE_ICONS = { step: "arrow-right", refusal: "ban", notice: "info" };
const NEAR_END_PIXELS = 48;

/** `finished`: the run is known to have ended. `onChange()` is called when its receipt is worth reading again. */
export function RunProgress({ id, finished, onChange }) {
  const [live] = useState(!finished);
  const { timeline, stream } = useTimeline(id, live ? onChange : null);
  const going = !finished && !timeline.ending;
  const log = useRef();
  const cancel = useAction(async () => {
    try {
      await api.post(url`/runs/${id}/cancel`);
    } catch (error) {
      if (error.code !== "not-running") throw error;
    }
  });
  const stop = () => {
    log.current.focus({ preventScroll: true }); // the button is about to go
    cancel.run();
  };
  const action = going && html`<${Button} size="small" icon="stop" busy=${cancel.busy} onClick=${stop}>Cancel run<//>`;
  const doing = going && cancel.busy ? "Stopping" : timeline.activity;
  const activity = stream.state === "reconnecting" ? "Reconnecting" : doing;
  return html`
    <${Card} title="Progress" actions=${action} class="runs-progress">
      <div class="stack tight">
        <${Log} timeline=${timeline} live=${live} waiting=${stream.state !== "failed"} logRef=${log} />
        <${ErrorNotice} error=${cancel.error ?? (stream.state === "failed" ? stream.error : null)} />
        <div class="runs-foot muted small">
          ${live && html`
            <span class="runs-activity">
              <${Icon} name=${going && stream.state !== "failed" ? "spinner" : "info"} />
              <span class="truncate" role="status">${activity}</span>
            </span>`}
          <span class="numeric">${usageText(timeline.usage)}</span>
        </div>
      </div>
    <//>
  `;
}

/** Draws once a frame at most, as a replay brings thousands of events at once. */
function useTimeline(id, onChange) {
  const [timeline] = useState(() => new Timeline());
  const [, setVersion] = useState(0);
  const due = useRef({ frame: 0, changed: false }).current;
  const draw = () => {
    if (due.changed) onChange?.();
    Object.assign(due, { frame: 0, changed: false });
    setVersion((version) => version + 1);
  };
  const stream = useStream(url`/runs/${id}/events`, (event) => {
    timeline.add(event);
    due.changed ||= event.name === "step" || event.name === "finished";
    due.frame ||= requestAnimationFrame(draw);
  });
  useEffect(() => () => cancelAnimationFrame(due.frame), []);
  return { timeline, stream };
}

/** Follows the end of a live run, unless the reader has scrolled up. */
function Log({ timeline: { entries, dropped, ending }, live, waiting, logRef }) {
  const follows = useRef(live);
  useLayoutEffect(() => {
    if (follows.current && entries.length) logRef.current.scrollTop = logRef.current.scrollHeight;
  });
  const scrolled = ({ currentTarget: log }) => {
    follows.current = live && log.scrollHeight - log.scrollTop - log.clientHeight < NEAR_END_PIXELS;
  };
  const placeholder = ending
    ? html`<p class="muted">The run ended before the agent began.</p>`
    : live ? html`<p class="muted">Waiting for the agent to begin.</p>` : waiting && html`<${Skeleton} />`;
  return html`
    <div class=${classes("runs-log", live && "watched")} ref=${logRef}
      role="group" aria-label="Steps" tabindex="0" onScroll=${scrolled}>
      ${dropped > 0 && html`<p class="muted small">Not shown: ${plural(dropped, "earlier step")}.</p>`}
      ${entries.length ? entries.map((entry) => html`<${Entry} key=${entry.key} entry=${entry} />`) : placeholder}
    </div>
  `;
}

class Entry extends Component {
  shouldComponentUpdate({ entry }) {
    return entry !== this.props.entry;
  }

  render({ entry: { kind, text, name, state, seconds } }) {
    if (kind === "text") return html`<${Markdown} text=${text} />`;
    if (kind === "tool") return html`<${ToolCall} name=${sentence(name)} input=${text} ...${{ state, seconds }} />`;
    return html`
      <p class=${classes("runs-note small", kind === "refusal" ? "text-warning" : "muted")}>
        <${Icon} name=${NOTE_ICONS[kind]} /><span class="break"><${Prose} text=${text} /></span>
      </p>
    `;
  }
}

function usageText(usage) {
  if (!usage) return "";
  if (usage.state === "unmetered-exception") return "Not metered";
  if (usage.inputTokens === null || usage.outputTokens === null) return "Usage unknown";
  const cost = usage.costUsd === null ? "no price" : formatCost(usage.costUsd);
  const about = usage.state === "metered" ? "" : "Estimated: ";
  return `${about}${formatNumber(usage.inputTokens)} tokens in, ${formatNumber(usage.outputTokens)} out, ${cost}`;
}
