// The client of /api/v1: the token, errors, and whether the server can be reached.
import { createStore } from "./store.js";

const TOKEN_KEY = "terret.token";
const PROBE_MS = 1000;

/** "online", "offline", or "locked" while the token is missing or refused. */
export const connection = createStore("online");

export class ApiError extends Error {
  constructor(status, { code, message, next }) {
    super(message);
    Object.assign(this, { status, code, next });
  }
}

let token = null;
/** The stored token, while one from the address is on trial. Any site can link here with a wrong one. */
let fallback = null;
let unproven = false;

export const hasToken = () => Boolean(token);

export function setToken(value) {
  [token, fallback, unproven] = [value, null, true];
  connection.set("online");
}

/** Only a token that the server has accepted is stored, and so passed to other tabs. */
function keepToken() {
  [fallback, unproven] = [null, false];
  try {
    localStorage.setItem(TOKEN_KEY, token);
  } catch {
    // Storage is switched off, so the token lasts as long as this page.
  }
}

function storedToken() {
  try {
    return localStorage.getItem(TOKEN_KEY);
  } catch {
    return null;
  }
}

/** Takes the token out of the start URL, or else from storage, and follows the one that another tab is given. */
export function adoptToken() {
  const address = new URL(location.href);
  const given = address.searchParams.get("token");
  address.searchParams.delete("token");
  history.replaceState(history.state, "", address);
  [token, fallback, unproven] = given ? [given, storedToken(), true] : [storedToken(), null, false];
  if (!token) connection.set("locked");
  if (given) send("GET", "/studio").catch(() => {}); // the page itself may ask for nothing
  addEventListener("storage", (event) => event.key === TOKEN_KEY && event.newValue && setToken(event.newValue));
}

/** A tag for template strings that encodes each value as one part of a path. */
export const url = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

/** Empty values are left out, and a list repeats its key. */
export function withQuery(path, query) {
  const pairs = Object.entries(query ?? {})
    .flatMap(([key, value]) => [value].flat().map((each) => [key, each]))
    .filter(([, value]) => value !== null && value !== undefined && value !== "");
  return pairs.length ? `${path}${path.includes("?") ? "&" : "?"}${new URLSearchParams(pairs)}` : path;
}

async function probeUntilOnline() {
  while (connection.get() === "offline") {
    const answer = await fetch("/healthz", { cache: "no-store" }).catch(() => null);
    if (answer?.ok && connection.get() === "offline") connection.set("online");
    else await new Promise((resolve) => setTimeout(resolve, PROBE_MS));
  }
}

function unreachable() {
  if (connection.get() === "online") {
    connection.set("offline");
    setTimeout(probeUntilOnline, PROBE_MS);
  }
  const next = "Check that `terret studio` is still running. This page reconnects by itself.";
  return new ApiError(0, { code: "offline", message: "The studio does not answer.", next });
}

async function refusal(response) {
  const body = await response.json().catch(() => null);
  const message = `The studio answered with status ${response.status}.`;
  const unexplained = { code: "server-error", message, next: "Read the terminal that runs `terret studio`." };
  return new ApiError(response.status, body?.error ?? unexplained);
}

/** Resolves to a successful Response. Throws an ApiError, or the signal's reason once it is aborted. */
export async function send(method, path, { body, query, signal, headers } = {}) {
  const sentWith = token;
  const request = { method, signal, headers: { Authorization: `Bearer ${headerSafe(sentWith)}`, ...headers } };
  if (method !== "GET") {
    request.headers["Content-Type"] = "application/json";
    request.body = JSON.stringify(body ?? {});
  }
  const response = await fetch(withQuery(`/api/v1${path}`, query), request).catch((error) => {
    throw signal?.aborted ? error : unreachable();
  });
  if (response.status === 401) {
    if (sentWith === token && fallback) [token, fallback] = [fallback, null];
    if (sentWith !== token) return send(method, path, { body, query, signal, headers });
    connection.set("locked");
  } else {
    if (unproven && sentWith === token) keepToken();
    if (connection.get() === "offline") connection.set("online");
  }
  if (!response.ok) throw await refusal(response);
  return response;
}

// fetch throws on a header that is not Latin-1, which would look like a server that is down.
const headerSafe = (text) => (text ?? "").replace(/[^\x20-\x7e]/g, "?");

/** What early.js asked for, once, if it is this. If that failed, the request is made in the usual way. */
function takeEarly(path) {
  if (window.askedEarly?.path !== path) return null;
  const { data } = window.askedEarly;
  delete window.askedEarly;
  return data;
}

async function json(method, path, options) {
  const early = method === "GET" && takeEarly(path);
  if (early && (await early)) return early;
  const response = await send(method, path, options);
  if (response.status === 204) return null;
  return response.json().catch((error) => {
    throw options?.signal?.aborted || error instanceof SyntaxError ? error : unreachable();
  });
}

async function download(path, filename) {
  const href = URL.createObjectURL(await (await send("GET", path)).blob());
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10_000);
}

const withBody = (method) => (path, body, options) => json(method, path, { ...options, body });

export const api = {
  get: (path, options) => json("GET", path, options),
  post: withBody("POST"),
  patch: withBody("PATCH"),
  delete: withBody("DELETE"),
  download,
};
