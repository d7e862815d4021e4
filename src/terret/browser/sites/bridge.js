// Runs in a world of Terret's own, where the page can replace no function. All that leaves it is bounded here.
async function (request) {
  // A sandboxed document has its site's address, but not its origin.
  if (self.origin !== request.origin || location.origin !== request.origin) return { state: "moved" };
  const native = document.modelContext?.executeTool && "ontoolactivated" in document.modelContext;
  const ask = (question) =>
    new Promise((resolve, reject) => {
      const id = Math.random();
      addEventListener(`terret-answer-${id}`, (event) => resolve(event.detail), { once: true });
      const detail = JSON.stringify({ id, ...question });
      if (dispatchEvent(new CustomEvent("terret-ask", { detail, cancelable: true }))) resolve('{"value": []}');
      setTimeout(reject, request.milliseconds, new DOMException("", "TimeoutError"));
    }).then((text) => {
      const { value, error } = JSON.parse(text);
      if (error !== undefined) throw error;
      return value;
    });
  const describe = ({ name, title, description, inputSchema, annotations }) => {
    try {
      const text = JSON.stringify({ name, title, description, inputSchema, annotations });
      return text.length <= request.descriptorChars ? text : null;
    } catch {
      return null;
    }
  };

  const signal = AbortSignal.timeout(request.milliseconds);
  try {
    const tools = native ? (await document.modelContext.getTools()).filter((one) => one.window === window) : await ask({});
    if (!Array.isArray(tools)) throw new TypeError("The page's tools are not a list.");
    if (!request.name) return { state: "done", count: tools.length, tools: tools.slice(0, request.tools).map(describe) };
    const tool = tools.find((one) => one.name === request.name);
    if (!tool || describe(tool) !== request.reported) return { state: "changed" };
    const [{ name, milliseconds }, input] = [request, JSON.parse(request.input)];
    if (native && document.querySelector(`form[toolname="${name}"]:not([toolautosubmit])`)) {
      // Such a call ends only when someone submits the form.
      const filled = new Promise((resolve) => document.modelContext.addEventListener("toolactivated", resolve, { once: true }));
      await Promise.race([filled, document.modelContext.executeTool(tool, input)]);
      return { state: "filled" };
    }
    const result = await (native ? document.modelContext.executeTool(tool, input, { signal }) : ask({ name, input, milliseconds }));
    if (result === null) return { state: "navigated" };
    return { state: "done", text: String(result).slice(0, request.resultChars + 1).toWellFormed() };
  } catch (error) {
    return signal.aborted ? { state: "slow" } : { state: "failed", text: String(error).slice(0, 1000).toWellFormed() };
  }
}
