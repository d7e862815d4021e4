// Preact with htm: the one place that names the vendored files.
import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export { Component, createContext, h, render } from "../vendor/preact.js";
export * from "../vendor/preact-hooks.js";

export const html = htm.bind(h);

/** Joins the class names that are not falsy. */
export const classes = (...names) => names.filter(Boolean).join(" ");
