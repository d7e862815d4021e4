// `document.modelContext` for a Chromium that lacks it. It runs in the page's own world, so nothing here is trusted.
(() => {
  if (!isSecureContext || (document.modelContext?.executeTool && "ontoolactivated" in document.modelContext)) return;
  const tools = new Map();
  const invalid = (message) => new DOMException(message, "InvalidStateError");
  const announce = (type, toolName) => context.dispatchEvent(Object.assign(new Event(type), toolName && { toolName }));

  class ModelContext extends EventTarget {
    async registerTool(tool, { signal } = {}) {
      if (tool?.name === undefined || tool.description === undefined || typeof tool.execute !== "function") {
        throw new TypeError("A tool needs a name, a description and an execute function.");
      }
      const [name, description] = [String(tool.name), String(tool.description)];
      if (tools.has(name)) throw invalid("A tool with this name is registered already.");
      if (!/^[\w.-]{1,128}$/.test(name) || !description) throw invalid("The name or the description is not valid.");
      const { title = "", inputSchema, annotations, execute } = tool;
      const described = JSON.stringify({ name, title, description, inputSchema, annotations });
      signal?.throwIfAborted();
      signal?.addEventListener("abort", () => tools.delete(name) && announce("toolchange"), { once: true });
      tools.set(name, { described, execute });
      await null;
      announce("toolchange");
    }

    async getTools() {
      return [...tools.keys()].sort().map((name) => ({ ...JSON.parse(tools.get(name).described), window, origin }));
    }

    async executeTool({ name }, input = {}, { signal = new AbortController().signal } = {}) {
      if (!tools.has(name)) throw new DOMException("There is no such tool.", "UnknownError");
      signal.throwIfAborted();
      const { execute } = tools.get(name);
      announce("toolactivated", name);
      const result = await new Promise((resolve, reject) => {
        signal.addEventListener("abort", () => (announce("toolcancel", name), reject(signal.reason)), { once: true });
        Promise.resolve(execute(JSON.parse(JSON.stringify(input)), { signal })).then(resolve, reject);
      });
      return typeof result === "string" ? result : String(JSON.stringify(result));
    }
  }

  const context = new ModelContext();
  for (const type of ["toolchange", "toolactivated", "toolcancel"]) {
    context[`on${type}`] = null;
    context.addEventListener(type, (event) => context[`on${type}`]?.(event));
  }
  Object.defineProperty(Document.prototype, "modelContext", { get: () => context, configurable: true, enumerable: true });

  // Terret's world shares the DOM with this one, and nothing else.
  addEventListener("terret-ask", async (event) => {
    event.preventDefault();
    const { id, name, input, milliseconds } = JSON.parse(event.detail);
    const answer = await (name
      ? context.executeTool({ name }, input, { signal: AbortSignal.timeout(milliseconds) })
      : context.getTools().then((all) => all.map(({ window, ...rest }) => rest))
    ).then((value) => ({ value }), (error) => ({ error: String(error) }));
    dispatchEvent(new CustomEvent(`terret-answer-${id}`, { detail: JSON.stringify(answer) }));
  });
})();
