// A selector engine, made once for each document in the isolated world. world.py says how it is called.
(() => {
  const MAX_NODES = 200_000;
  const MAX_DEPTH = 400;
  const MAX_NAME = 120;
  const MAX_OPTIONS = 50;
  const SILENT = new Set(["script", "style", "noscript", "template", "head", "datalist", "title", "desc"]);
  const FIELDS = new Set(["input", "textarea", "select"]);
  const OPAQUE = new Set([...FIELDS, "iframe", "frame", "video", "audio"]);
  const TAG_ROLES = { button: "button", summary: "button", textarea: "textbox", select: "select" };
  const INPUT_ROLES = {
    button: "button", submit: "button", reset: "button", image: "button",
    checkbox: "checkbox", radio: "radio", file: "file", range: "slider",
  };
  const ROLES = new Set(
    ("button checkbox combobox link listbox menuitem menuitemcheckbox menuitemradio option radio searchbox slider " +
      "spinbutton switch tab textbox treeitem").split(" "),
  );

  // A form's controls hide its own properties by their names, in every world.
  const getter = (type, name) => Function.call.bind(Object.getOwnPropertyDescriptor(type.prototype, name).get);
  const childNodes = getter(Node, "childNodes");
  const parentElement = getter(Node, "parentElement");
  const tagOf = getter(Element, "localName");
  const shadowOf = getter(Element, "shadowRoot");
  const attribute = Function.call.bind(Element.prototype.getAttribute);
  const isRendered = Function.call.bind(Element.prototype.checkVisibility);

  const secrets = new WeakSet();
  let snapshot = { id: null, held: [] };

  const refuse = (code) => {
    throw new Error(`terret:${code}`);
  };
  const short = (text, length = MAX_NAME) => (text ?? "").slice(0, length * 20).replace(/\s+/g, " ").trim().slice(0, length);

  function children(element) {
    const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
    if (assigned.length) return assigned;
    if (element instanceof HTMLDetailsElement && !element.open) return element.querySelectorAll(":scope > summary");
    return childNodes(shadowOf(element) ?? element);
  }

  // Visits what is rendered, through open shadow roots, in reading order. Returns whether it saw all.
  // `enter` may return a function, which is called after the element's children.
  function walk(root, { enter, text, full = () => false }, budget = MAX_NODES) {
    let whole = true;
    const visit = (node, parent, depth) => {
      if (node instanceof Text) return parent.visibility === "visible" && text?.(node.data, parent);
      if (!(node instanceof Element) || SILENT.has(tagOf(node))) return;
      if (depth > MAX_DEPTH) return (whole = false);
      const style = getComputedStyle(node);
      if (style.display !== "contents" && !isRendered(node)) return;
      const leave = style.visibility === "visible" ? enter(node, style, parent) : null;
      for (const child of OPAQUE.has(tagOf(node)) ? [] : children(node)) {
        if (--budget < 0 || full()) return (whole = false);
        visit(child, style, depth + 1);
      }
      leave?.();
    };
    if (root) visit(root, {}, 0);
    return whole;
  }

  // Once a field has held a password it stays secret, also when the page offers to show it.
  function isSecret(field) {
    const hint = attribute(field, "autocomplete") ?? "";
    const masked = field.type === "password" || getComputedStyle(field).webkitTextSecurity !== "none";
    if (masked || /password|one-time-code|cc-(number|csc)/i.test(hint)) secrets.add(field);
    return secrets.has(field);
  }

  function valueOf(field) {
    if (tagOf(field) === "select") return [...field.selectedOptions].map((option) => option.label).join(", ");
    return isSecret(field) && field.value ? "(hidden)" : field.value;
  }

  function fieldText(field) {
    if (field.type === "checkbox" || field.type === "radio") return field.checked ? "[x]" : "[ ]";
    return `[${short(roleOf(field) === "button" ? nameOf(field) : valueOf(field), 2000)}]`;
  }

  function readText(root, limit, { forName = false } = {}) {
    const parts = [];
    let length = 0;
    const add = (part) => {
      parts.push(part);
      length += part.length;
    };
    const separate = (gap) => {
      if (parts.at(-1) === " ") parts.pop();
      if (parts.at(-1) !== "\n") add(gap);
    };
    const text = (data, style) => {
      data = data.slice(0, limit + 1);
      if (style.whiteSpaceCollapse !== "collapse") add(data);
      else if (data.trim()) add(parts.at(-1) === "\n" ? data.replace(/\s+/g, " ").trimStart() : data.replace(/\s+/g, " "));
      else separate(" ");
    };
    const enter = (element, style) => {
      const tag = tagOf(element);
      const inline = style.display.startsWith("inline") || style.display === "contents";
      const gap = style.display === "table-cell" ? "\t" : tag === "br" || !inline ? "\n" : tag === "button" ? " " : "";
      if (gap) separate(gap);
      const label = short(attribute(element, "alt") ?? (tag === "svg" ? attribute(element, "aria-label") : ""));
      if (FIELDS.has(tag)) add(forName ? " " : fieldText(element));
      else if (label) add(forName ? label : `[image: ${label}]`);
      else if (!forName && /^h[1-6]$/.test(tag)) add(`${"#".repeat(tag[1])} `);
      return gap && gap !== "\t" ? () => separate(gap) : null;
    };
    const whole = walk(root, { enter, text, full: () => length > limit }, forName ? 200 : MAX_NODES);
    const all = parts.join("").trim();
    return { text: all.slice(0, limit), whole: whole && all.length <= limit };
  }

  function roleOf(element) {
    const tag = tagOf(element);
    const stated = attribute(element, "role")?.split(" ")[0];
    if (ROLES.has(stated) && tag !== "select") return stated;
    if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
    if (tag === "a" && attribute(element, "href") !== null) return "link";
    if (element.isContentEditable === true && !parentElement(element)?.isContentEditable) return "textbox";
    return Object.hasOwn(TAG_ROLES, tag) ? TAG_ROLES[tag] : null;
  }

  function nameOf(element) {
    const content = (node) => (node ? readText(node, MAX_NAME * 2, { forName: true }).text : "");
    const isField = FIELDS.has(tagOf(element));
    const isButton = isField && INPUT_ROLES[element.type] === "button";
    const labelledBy = (attribute(element, "aria-labelledby") ?? "").split(" ", 10).filter(Boolean);
    const sources = [
      () => labelledBy.map((id) => element.getRootNode().getElementById(id)?.textContent ?? "").join(" "),
      () => attribute(element, "aria-label"),
      () => isField && [...(element.labels ?? [])].slice(0, 3).map(content).join(" "),
      () => isButton && (element.value || element.alt || element.type),
      () => !isField && element.isContentEditable !== true && content(element),
      ...["placeholder", "title", "name"].map((name) => () => attribute(element, name)),
    ];
    for (const source of sources) {
      const name = short(source() || "");
      if (name) return name;
    }
    return "";
  }

  const isDisabled = (element) =>
    Element.prototype.matches.call(element, ":disabled") || attribute(element, "aria-disabled") === "true";
  const identity = (element) => JSON.stringify([roleOf(element), nameOf(element), attribute(element, "href")]);

  function describe(element, role, name) {
    const found = { role, name };
    const tag = tagOf(element);
    if (role === "link") found.href = short(attribute(element, "href"), 200);
    if (tag === "input" && role === "textbox" && element.type !== "text") found.type = element.type;
    if (tag === "input" && ["checkbox", "radio"].includes(element.type)) found.checked = element.checked;
    else if (FIELDS.has(tag) && role !== "button" && valueOf(element)) found.value = short(valueOf(element));
    if (tag === "select") {
      found.options = Array.prototype.slice.call(element.options, 0, MAX_OPTIONS).map((option) => short(option.label, 60));
      if (element.length > MAX_OPTIONS) found.moreOptions = element.length - MAX_OPTIONS;
    }
    for (const state of ["checked", "expanded", "selected"]) {
      const value = attribute(element, `aria-${state}`);
      if (value) found[state] = value === "true";
    }
    if (isDisabled(element)) found.disabled = true;
    return found;
  }

  function held({ snapshot: id, index }, mayHaveChanged = false) {
    const kept = snapshot.id === id ? snapshot.held[index] : null;
    const element = kept?.element.deref();
    const isHere = element?.isConnected && element.ownerDocument === document;
    // Pages reuse elements, so that the button of one row can become that of another.
    return isHere && (mayHaveChanged || identity(element) === kept.identity) ? element : refuse("stale-ref");
  }

  function scroller(start, sideways) {
    const root = document.scrollingElement ?? document.documentElement;
    const overflows = (box) => (sideways ? box.scrollWidth - box.clientWidth : box.scrollHeight - box.clientHeight) > 1;
    if (!start && overflows(root)) return root;
    let box = start ?? document.elementFromPoint(innerWidth / 2, innerHeight / 2);
    for (; box; box = parentElement(box) ?? box.getRootNode().host) {
      if (overflows(box) && /auto|scroll/.test(getComputedStyle(box)[sideways ? "overflowX" : "overflowY"])) return box;
    }
    return root;
  }

  const checks = {
    click() {},
    press() {},
    type(element) {
      const takesText = tagOf(element) === "textarea" || element.isContentEditable ||
        (tagOf(element) === "input" && (element.type === "range" || !INPUT_ROLES[element.type]));
      if (!takesText) refuse("not-editable");
      if (element.readOnly) refuse("disabled");
      isSecret(element);
    },
    select(element, { options }) {
      if (tagOf(element) !== "select") refuse("not-a-select");
      const offered = [...element.options].flatMap((option) => [option.value, option.label, short(option.label, 1000)]);
      if (!options.every((one) => offered.includes(one)) || (options.length > 1 && !element.multiple)) refuse("no-option");
    },
  };

  const operations = {
    title: () => short(document.title, 200),
    origin: () => origin,
    loaded: () => document.readyState === "complete",
    shut: ({ key }) => dispatchEvent(new Event(`${key}-shut`)),
    read: ({ limit }) => ({ origin, ...readText(document.body ?? document.documentElement, limit) }),

    contains({ text }) {
      const plain = (words) => words.replace(/\s+/g, " ").toLowerCase();
      return plain(readText(document.body ?? document.documentElement, 2_000_000).text).includes(plain(text).trim());
    },

    find({ snapshot: id, query, limit }) {
      const elements = [];
      snapshot = { id, held: [] };
      let inside = 0;
      const enter = (element, style, parent) => {
        const looksClickable = () =>
          attribute(element, "onclick") !== null || attribute(element, "tabindex") === "0" ||
          (style.cursor === "pointer" && parent.cursor !== "pointer");
        const role = roleOf(element) ?? (!inside && looksClickable() ? "clickable" : null);
        if (!role) return null;
        const name = nameOf(element);
        if (`${role} ${name}`.toLowerCase().includes(query.toLowerCase())) {
          elements.push(describe(element, role, name));
          snapshot.held.push({ element: new WeakRef(element), identity: identity(element) });
        }
        if (role === "clickable") return null;
        inside += 1;
        return () => (inside -= 1);
      };
      const whole = walk(document.documentElement, { enter, full: () => elements.length > limit });
      return { elements: elements.slice(0, limit), whole: whole && elements.length <= limit };
    },

    scroll(request) {
      const { direction } = request;
      const start = request.snapshot ? held(request) : null;
      const box = scroller(start, direction === "left" || direction === "right");
      const [across, down] = [box.clientWidth * 0.8, box.clientHeight * 0.8];
      const [left, top] = {
        up: [0, -down], down: [0, down], left: [-across, 0], right: [across, 0],
        top: [0, -box.scrollHeight], bottom: [0, box.scrollHeight],
      }[direction] ?? [];
      if (direction) box.scrollBy({ left, top, behavior: "instant" });
      else start.scrollIntoView({ block: "center", behavior: "instant" });
      const below = Math.max(0, box.scrollHeight - box.clientHeight - box.scrollTop);
      return { pixelsAbove: Math.round(box.scrollTop), pixelsBelow: Math.round(below) };
    },
  };

  return {
    queryAll(_, body) {
      const [operation, request] = JSON.parse(atob(body));
      if ("origin" in request && request.origin !== origin) refuse(request.snapshot && operation !== "find" ? "stale-ref" : "moved");
      if (Object.hasOwn(checks, operation)) {
        const element = held(request, operation === "press"); // typing can change a field's label
        if (isDisabled(element)) refuse("disabled");
        checks[operation](element, request);
        dispatchEvent(new Event(`${request.key}-open`));
        return [element];
      }
      const carrier = document.createElement("p");
      carrier.setAttribute("answer", JSON.stringify(operations[operation](request)));
      return [carrier];
    },
  };
})()
