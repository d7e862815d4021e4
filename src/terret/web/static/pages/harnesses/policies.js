import { Badge, Card, Code, html, Loaded, Prose, Skeleton, useData } from "../../kit.js";

function permitted({ runtimes = [] }) {
  const names = runtimes.map(({ name, digests }) => {
    const label = name === "*" ? "any approved runtime" : name;
    return digests ? `${label} (listed digests only)` : label;
  });
  const builtin = runtimes.some(({ name }) => name === "builtin") ? [] : ["builtin"];
  return `Permits ${[...builtin, ...names].join(", ")}.`;
}

function Policy({ policy }) {
  const { name, stored, spec, yaml } = policy;
  const use = name === "default" ? " It governs runs that name no Agent." : "";
  return html`<${Card} title=${name} description=${permitted(spec) + use}
    actions=${!stored && html`<${Badge}>Not stored yet<//>`}>
    <${Code} label=${`YAML of ${name}`} text=${yaml} />
  <//>`;
}

export function Policies() {
  return html`<${Loaded} of=${useData("/policies")} skeleton=${html`<${Skeleton} rows=${8} />`}>
    ${(policies) => html`<div class="stack">
      <p class="muted">
        <${Prose} text=${"To change a policy, copy its YAML, edit it and run `terret resource apply -f FILE`."} />
      </p>
      ${policies.map((policy) => html`<${Policy} key=${policy.name} policy=${policy} />`)}
    </div>`}
  <//>`;
}
