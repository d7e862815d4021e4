import {
  announce, api, Button, Checkbox, Code, Confirm, Disclosure, ErrorNotice, Facts, html, Notice, reveal, Revealed,
  sentence, url, useAction, useState,
} from "../../kit.js";
import { Checks, claimsOf, contractOf, Verdict } from "./facts.js";

function factsOf(runtime) {
  const exact = (text) => html`<span class="pre-wrap break"><${Revealed} text=${text} /></span>`;
  const labels = [...new Set(runtime.starts.map(({ label }) => label))];
  const lines = (label) => runtime.starts.filter((line) => line.label === label).map(({ text }) => text).join("\n");
  return [
    ...labels.map((label) => ({ label: sentence(label), value: exact(lines(label)), mono: true })),
    { label: "Digest", value: exact(runtime.digest), mono: true },
    { label: "Contract", value: contractOf(runtime) },
    { label: "Owner", value: reveal(runtime.owner) },
    { label: "Adapter-claimed", value: claimsOf(runtime), hint: "Terret does not enforce these." },
    { label: "Conformance", value: html`<${Verdict} value=${runtime.conformance} />` },
  ];
}

function Proof({ runtime, check }) {
  const button = html`<${Button} size="small" busy=${check.busy} onClick=${check.run}>Run checks<//>`;
  const pending = runtime.conformance === "pending";
  return html`
    <${Notice} tone=${pending ? "info" : "neutral"} actions=${button}>
      ${pending && "It has to pass the conformance checks first. "}
      The checks start it in the sandbox, on a throwaway repository, against a scripted model.
    <//>
    <${ErrorNotice} error=${check.error} />
    ${!pending && html`<${Checks} checks=${runtime.checks} />`}`;
}

/** Approves the digest of `shown` and no other: nothing that arrives while this is open replaces it. */
export function ApprovalDialog({ shown, onChange, onApproved, onClose }) {
  const [runtime, setRuntime] = useState(shown);
  const [force, setForce] = useState(false);
  const check = useAction(async () => {
    const checked = await api.post(url`/runtimes/${shown.name}/check`);
    onChange();
    if (checked.digest !== shown.digest) {
      throw Object.assign(new Error("It changed after it was shown."), { next: "Close this, and review it again." });
    }
    setRuntime(checked);
    announce(`${shown.name} is ${checked.conformance}.`);
  });
  const conformant = runtime.conformance === "conformant";
  const approve = async () => {
    const body = { digest: shown.digest, force: force && !conformant };
    onApproved(await api.post(url`/runtimes/${shown.name}/approve`, body).finally(onChange));
  };
  const canForce = runtime.conformance === "non-conformant" || check.error?.code === "conformance-unavailable";
  return html`<${Confirm} title=${`Approve ${shown.name}?`} confirmLabel="Approve" wide onConfirm=${approve}
    onClose=${onClose} disabled=${check.busy || !(conformant || force)}>
    <div class="stack">
      <p>
        Runs may then start exactly this digest, where a policy permits it. The default policy will list it, unless
        you keep that list yourself.
      </p>
      <${Facts} items=${factsOf(runtime)} />
      <${Disclosure} summary="YAML"><${Code} label="YAML" text=${runtime.yaml} wrap /><//>
      <${Proof} runtime=${runtime} check=${check} />
      ${canForce && html`<${Checkbox} label="Approve it although it has not passed the checks"
        hint="The receipts of its runs will say so." checked=${force} onValue=${setForce} />`}
    </div>
  <//>`;
}
