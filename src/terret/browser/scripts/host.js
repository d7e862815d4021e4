// Runs in a blank page, which the script cannot touch: the script is a worker. All that it sends is bounded here.
({ source, limits }) => {
  function prelude(limits) {
    const [post, waiting] = [postMessage.bind(self), new Map()];
    const show = (value) => (typeof value === "string" ? value : value instanceof Error ? String(value) : JSON.stringify(value) ?? "undefined");
    const fail = (error) => post({ error: show(error) });
    let [asked, room] = [0, limits.logChars];
    const log = (...values) => {
      if (room <= 0) return;
      const line = `${values.map(show).join(" ")}\n`.slice(0, room);
      room -= line.length;
      post({ log: line });
    };
    self.console = Object.fromEntries(Object.keys(console).map((name) => [name, log]));
    self.Worker = undefined;
    self.fetch = async (input, options = {}) => {
      // A Request would drop a Cookie header in silence, and the script should learn that it is refused.
      const named = [...new Headers(options.headers)];
      const request = new Request(input, options);
      const bytes = new Uint8Array(await request.arrayBuffer());
      if (bytes.length > limits.bodyBytes) throw new TypeError(`The request's body is longer than ${limits.bodyBytes} bytes.`);
      const body = btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
      const headers = Object.fromEntries([...request.headers, ...named]);
      const answer = await new Promise((resolve) => {
        waiting.set(++asked, resolve);
        post({ id: asked, request: JSON.stringify({ url: request.url, method: request.method, headers, body }) });
      });
      if (answer.error) throw new TypeError(answer.error);
      const content = Uint8Array.from(atob(answer.body), (letter) => letter.charCodeAt(0));
      return new Response(content.length ? content : null, answer);
    };
    addEventListener("message", ({ data }) => waiting.get(data.id)(data.answer));
    addEventListener("unhandledrejection", (event) => (event.preventDefault(), fail(event.reason)));
    return (main) => main().then((value) => post({ result: value === undefined ? "" : show(value) })).catch(fail);
  }

  const head = `(${prelude})(${JSON.stringify(limits)})(async () => {\n`;
  const worker = new Worker(URL.createObjectURL(new Blob([head, source, "\n});"], { type: "text/javascript" })));
  const cut = (text, chars) => (text.length > chars ? `${text.slice(0, chars)}\n[The rest is cut.]` : text).toWellFormed();
  let [log, fetches] = ["", 0];
  return new Promise((resolve) => {
    const end = (ok, text) => {
      worker.terminate();
      resolve({ ok, text: cut(String(text), limits.resultChars), log: log.toWellFormed() });
    };
    worker.onerror = (event) => {
      event.preventDefault();
      end(false, `${event.message} (line ${event.lineno - head.split("\n").length + 1})`);
    };
    worker.onmessage = async ({ data }) => {
      if (typeof data?.log === "string") log = (log + data.log).slice(0, limits.logChars);
      else if (typeof data?.result === "string") end(true, data.result);
      else if (typeof data?.request !== "string") end(false, data?.error);
      else if (++fetches > limits.fetches) end(false, `A run may fetch ${limits.fetches} times.`);
      else if (data.request.length > 2 * limits.bodyBytes) end(false, "A request is too long.");
      else worker.postMessage({ id: data.id, answer: await terretFetch(data.request) });
    };
  });
}
