import { html, Page, setQuery, Tabs } from "../../kit.js";
import { Policies } from "./policies.js";
import { Runtimes } from "./runtimes.js";
import { Sessions } from "./sessions.js";

const TABS = [
  { id: "runtimes", label: "Runtimes", Panel: Runtimes },
  { id: "policies", label: "Policies", Panel: Policies },
  { id: "sessions", label: "Sessions", Panel: Sessions },
];

export default function Inventory({ query }) {
  const { id, Panel } = TABS.find((tab) => tab.id === query.tab) ?? TABS[0];
  return html`<${Page} title="Harnesses"
    description="The runtimes that may do the work, the policies that govern them, and their chat sessions.">
    <${Tabs} label="Inventory" tabs=${TABS} value=${id} onValue=${(tab) => setQuery({ tab, runtime: null })}>
      <${Panel} linked=${query.runtime} />
    <//>
  <//>`;
}
