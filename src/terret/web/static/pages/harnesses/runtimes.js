import {
  api, Badge, Button, Card, Command, Digest, Disclosure, ErrorNotice, html, Loaded, Notice, Prose, reveal, Section,
  Skeleton, Table, toast, url, useAction, useData, useEffect, useRef, useState,
} from "../../kit.js";
import { ApprovalDialog } from "./approval.js";
import { Checks, claimsOf, contractOf, resourcesOf, Verdict, Yaml } from "./facts.js";

const KINDS = { builtin: "Terret's own", command: "Your own command", image: "A container image" };

const CATALOGUE_COLUMNS = [
  { key: "title", header: "Runtime", cell: ({ title }) => html`<span class="strong nowrap">${title}</span>` },
  { key: "owner", header: "Owner" },
  { key: "modelApis", header: "Model APIs", cell: ({ modelApis }) => modelApis.join(", ") },
  { key: "add", header: "Command", cell: ({ name }) => html`<${Command} text=${`terret runtime add ${name}`} />` },
];

function Readiness({ runtime }) {
  if (runtime.ready) return html`<${Badge} tone="success" icon="success">Ready<//>`;
  if (runtime.approvable) return html`<${Badge} tone="warning" icon="lock">Awaits approval<//>`;
  return html`<${Badge} tone="danger" icon="ban">Not ready<//>`;
}

function Eligibility({ policies }) {
  const eligible = policies.filter((policy) => policy.eligible).map(({ name }) => name);
  const denials = Map.groupBy(policies.filter((policy) => !policy.eligible), ({ reason }) => reason);
  return html`${eligible.length > 0 && html`<div>Permitted by ${eligible.join(", ")}</div>`}
    ${[...denials].map(([reason, group]) => html`<div class="text-warning">
      Denied by ${group.map(({ name }) => name).join(", ")}: ${reason}
    </div>`)}`;
}

function RuntimeFacts({ runtime }) {
  const facts = {
    Digest: runtime.digest ? html`<${Digest} value=${runtime.digest} />` : "Unknown",
    Contract: contractOf(runtime),
    Owner: reveal(runtime.owner),
    Conformance: html`<${Verdict} value=${runtime.conformance} />`,
    "Model APIs": runtime.modelApis.join(", "),
    "Adapter-claimed": claimsOf(runtime),
    "Resource profile": resourcesOf(runtime),
    "Policy eligibility": html`<${Eligibility} policies=${runtime.policies} />`,
  };
  return html`<dl class="harness-facts">
    ${Object.entries(facts).map(([label, value]) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`)}
  </dl>`;
}

/** A ref for the element that the address links to, if `linked`. */
function useLinked(linked) {
  const box = useRef();
  useEffect(() => {
    if (linked) box.current.scrollIntoView({ block: "center" });
  }, [linked]);
  return box;
}

function Runtime({ runtime, linked, onChange }) {
  const { name } = runtime;
  const [shown, setShown] = useState(null);
  const open = useAction(async () => setShown(await api.get(url`/runtimes/${name}`)));
  const box = useLinked(linked);
  const onApproved = () => {
    toast(`Approved ${name}.`, { tone: "success" });
    // The button that opened the dialog goes away, so it cannot take the focus back.
    requestAnimationFrame(() => box.current?.focus());
  };
  const review = runtime.approvable && html`<${Button} size="small" icon="shield" busy=${open.busy}
    onClick=${open.run}>Review and approve<//>`;
  return html`<div ref=${box} class="harness-runtime" role="group" aria-label=${name} tabindex="-1">
    <${Card} title=${name} actions=${html`<${Readiness} runtime=${runtime} />`}
      description=${KINDS[runtime.kind] ?? `${runtime.title}, from ${runtime.package} ${runtime.version}`}>
      <div class="stack">
        ${runtime.problem && html`<${Notice} tone=${runtime.approvable ? "warning" : "danger"} actions=${review}>
          <${Prose} text=${reveal(runtime.approvable ? runtime.problem : `${runtime.problem} ${runtime.next}`)} />
        <//>`}
        <${ErrorNotice} error=${open.error} />
        <${RuntimeFacts} runtime=${runtime} />
        <div class="stack tight">
          ${runtime.checks.length > 0
            && html`<${Disclosure} summary="Conformance checks"><${Checks} checks=${runtime.checks} /><//>`}
          <${Disclosure} summary="YAML">
            <${Yaml} key=${`${runtime.state} ${runtime.conformance}`} path=${url`/runtimes/${name}`} name=${name} />
          <//>
        </div>
      </div>
    <//>
    ${shown && html`<${ApprovalDialog} shown=${shown} onChange=${onChange} onApproved=${onApproved}
      onClose=${() => setShown(null)} />`}
  </div>`;
}

function Offers({ runtimes, linked }) {
  const box = useLinked(runtimes.some(({ name }) => name === linked));
  return html`<div ref=${box} class="harness-offers">
    <${Section} title="Not added yet"
      description="The command installs the pinned version, checks it and asks for your approval.">
      <${Card} flush>
        <${Table} label="Runtimes not added yet" columns=${CATALOGUE_COLUMNS} rows=${runtimes} rowKey="name" />
      <//>
    <//>
  </div>`;
}

export function Runtimes({ linked }) {
  const result = useData("/runtimes");
  const isOffer = ({ kind, state }) => kind === "catalogue" && state === "not-installed";
  return html`<${Loaded} of=${result} skeleton=${html`<${Skeleton} rows=${8} />`}>
    ${(runtimes) => html`<div class="stack loose">
      <div class="stack">
        ${runtimes.filter((runtime) => !isOffer(runtime)).map((runtime) => html`<${Runtime} key=${runtime.name}
          runtime=${runtime} linked=${runtime.name === linked} onChange=${result.reload} />`)}
      </div>
      ${runtimes.some(isOffer) && html`<${Offers} runtimes=${runtimes.filter(isOffer)} linked=${linked} />`}
    </div>`}
  <//>`;
}
