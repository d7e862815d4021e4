"""A shop that each scenario breaks, and its sturdy twin. `localhost` plays another host."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_FRAGILE = """<!doctype html><title>Shop</title>
<script src="OTHER/stats.js"></script><script src="/heavy.js"></script>
<body hidden><h1>Shop</h1><img src="/logo.svg"><p id="stock">Loading</p><script src="/fragile.js"></script>"""
_FRAGILE_SCRIPT = """document.body.hidden = false;
const alone = (step) => setTimeout(step);
fetch("/stock?key=SECRET").then((answer) => answer.text()).then((text) => { stock.textContent = text; });
alone(() => stats.count());
alone(() => localStorage.setItem("seen", "yes"));
alone(() => window.open("").close());
new Promise((resolve, reject) => navigator.geolocation.getCurrentPosition(resolve, reject)).catch(() => {
    throw new Error("\\x1b]0;title\\x07\\x1b[31mNo\\u202e position\\nfrom " + location.href + " " + "x".repeat(9000));
});
const history = [];
setInterval(() => history.push(new Array(100000).fill(0.5)), 5000);
setInterval(() => fetch("/news").then((answer) => answer.text()).catch(() => {}), 5000);
navigator.vibrate(10);
"""
_STURDY = """<!doctype html><title>Shop</title>
<script defer src="OTHER/stats.js"></script><script defer src="/sturdy.js"></script>
<h1>Shop</h1><img src="/logo.svg" alt="Our logo"><p id="stock">The list needs scripts.</p>"""
_STURDY_SCRIPT = """const load = () => fetch("/stock").then((answer) => answer.text())
    .catch(() => "The stock is out of reach.").then((text) => { stock.textContent = text; });
load();
addEventListener("online", load);
window.stats?.count();
try { localStorage.setItem("seen", "yes"); } catch {}
window.open("")?.close();
navigator.geolocation.getCurrentPosition(() => {}, () => {});
navigator.serviceWorker.register("/worker.js").catch(() => {});
let latest;
setInterval(() => { latest = new Array(100000).fill(0.5); }, 5000);
setInterval(() => document.hidden || load(), 5000);
"""
_WORKER = """onfetch = (event) => event.request.mode === "navigate" && event.respondWith(fetch(event.request)
    .catch(() => new Response("<h1>Shop</h1>You are offline.", { headers: { "Content-Type": "text/html" } })));"""
_FILES = {
    "/fragile": _FRAGILE,
    "/fragile.js": _FRAGILE_SCRIPT,
    "/sturdy": _STURDY,
    "/sturdy.js": _STURDY_SCRIPT,
    "/worker.js": _WORKER,
    "/stats.js": "window.stats = { count() {} };",
    "/heavy.js": f"// {'x' * 600_000}",
    "/logo.svg": '<svg xmlns="http://www.w3.org/2000/svg" width="20" height="20"><circle r="9"/></svg>',
    "/stock": "Apples, pears, plums and quinces",
    "/news": "None",
    "/once": "<h1>Here once</h1><script>throw new Error('Always broken')</script>",
    "/greedy": """<h1>Greedy</h1><script>missing()</script><script>const kept = [];
        setInterval(() => { for (let n = 0; n < 60; n++) kept.push(new Array(1e6).fill(0.5)); }, 50000)</script>""",
}
_TYPES = {"js": "text/javascript", "svg": "image/svg+xml"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        text = self.server.files.pop(path, None) if path == "/once" else self.server.files.get(path)
        body = (text or "Missing").replace("OTHER", f"http://localhost:{self.server.server_port}").encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(200 if text else 404)
            self.send_header("Content-Type", _TYPES.get(path.rpartition(".")[2], "text/html"))
            self.send_header("Content-Length", len(body))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve_apps():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.files = dict(_FILES)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
