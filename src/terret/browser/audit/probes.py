"""The JavaScript that an audit runs in the page."""

LOOK = """(() => {
    const seen = { checkOpacity: true, checkVisibilityCSS: true };
    const shows = (element) => element && (element.checkVisibility(seen)
        || (getComputedStyle(element).display === "contents" && shows(element.parentElement)));
    const look = { text: "", pictures: 0, mute: [], loaded: document.readyState === "complete" };
    const waiting = document.body ? [document.body] : [];
    for (let visited = 0; waiting.length && visited < 20000 && look.text.length < 100000; visited++) {
        const node = waiting.pop();
        if (node.nodeType === Node.TEXT_NODE) {
            const text = node.data.slice(0, 10000).trim();
            if (text && shows(node.parentElement ?? node.parentNode.host)) look.text += `${text} `;
        } else if (node.localName === "img" && node.complete && node.currentSrc && !node.naturalWidth) {
            if (!shows(node)) continue;
            look.text += `${node.alt.slice(0, 1000)} `;
            const named = node.matches("[alt], [aria-label], [aria-labelledby], [aria-hidden], [role=presentation]");
            if (!named && look.mute.length < 20) look.mute.push(node.currentSrc.slice(0, 1000));
        } else if (["img", "svg", "canvas", "video", "iframe", "input"].includes(node.localName)) {
            if (shows(node)) look.pictures++;
        } else if (node.localName !== "noscript") {
            for (const parent of [node, node.shadowRoot])
                for (let child = parent?.lastChild; child; child = child.previousSibling) waiting.push(child);
        }
    }
    return look;
})()"""

# Timers run as usual. A skip also fires, once, each that would have come due in that time.
SKIPPABLE_TIMERS = """(() => {
    const timers = new Map(), clear = clearTimeout.bind(window);
    let ahead = 0;
    const now = () => performance.now() + ahead;
    for (const [name, repeats] of [["setTimeout", false], ["setInterval", true]]) {
        const native = window[name].bind(window);
        window[name] = (callback, delay, ...values) => {
            if (typeof callback !== "function") return native(callback, delay);
            const wait = () => timers.set(id, { due: now() + (Number(delay) || 0), fire });
            const fire = () => {
                if (repeats) wait();
                else clearTimeout(id);
                callback.apply(window, values);
            };
            const id = native(fire, delay);
            wait();
            return id;
        };
    }
    window.clearTimeout = window.clearInterval = (id) => (timers.delete(id), clear(id));
    window[Symbol.for("terret.skip")] = (ms) => {
        ahead += ms;
        for (const [id, { due, fire }] of [...timers].sort(([, a], [, b]) => a.due - b.due)) {
            try {
                if (timers.has(id) && due <= now()) fire();
            } catch (error) {
                reportError(error);
            }
        }
    };
})()"""
SKIP = "window[Symbol.for('terret.skip')]?.(%d)"

WORKER_READY = """(async () => {
    const patience = new Promise((resolve) => setTimeout(resolve, 15000));
    if (await navigator.serviceWorker?.getRegistration()) await Promise.race([navigator.serviceWorker.ready, patience]);
})()"""

FIRST_PAINT = """(() => {
    const ms = performance.getEntriesByName("first-contentful-paint")[0]?.startTime ?? 0;
    const before = performance.getEntriesByType("resource").filter((entry) => entry.responseEnd <= ms);
    const answered = performance.getEntriesByType("navigation")[0].responseEnd;
    return { ms, answered, files: before.map((entry) => entry.name) };
})()"""

BECOMES_HIDDEN = """document.hidden || new Promise((resolve) => {
    document.addEventListener("visibilitychange", () => resolve(document.hidden));
    setTimeout(resolve, 15000);
})"""
NOTE_FREEZE = "document.addEventListener('freeze', () => { window[Symbol.for('terret.froze')] = true; })"
FROZE = "window[Symbol.for('terret.froze')] === true"

PERMISSIONS_DENIED = """Promise.all(["geolocation", "notifications", "camera", "microphone", "clipboard-read"]
    .map((name) => navigator.permissions.query({ name })))
    .then((all) => all.every(({ state }) => state === "denied"))"""

STORAGE_REFUSED = """(() => {
    const refuse = () => { throw new DOMException("Access is denied for this document.", "SecurityError"); };
    for (const name of ["localStorage", "sessionStorage"]) Object.defineProperty(window, name, { get: refuse });
    IDBFactory.prototype.open = refuse;
    if (window.CacheStorage) CacheStorage.prototype.open = async () => refuse();
})()"""
STORAGE_FULL = """Storage.prototype.setItem = () => {
    throw new DOMException("The quota has been exceeded.", "QuotaExceededError");
}"""
CANNOT_STORE = "(() => { try { localStorage.setItem('terret', ''); return false; } catch { return true; } })()"

INTERVENES = """(async () => {
    const patience = new Promise((resolve) => setTimeout(resolve, 2000));
    const refusal = await Promise.race([new Audio().play().catch((error) => error.name), patience]);
    return refusal === "NotAllowedError" && open("") === null;
})()"""
