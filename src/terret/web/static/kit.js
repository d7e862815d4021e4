// All that a page imports, apart from ui/pager.js and the heavier ui/markdown.js and ui/diff.js.
export { ApiError, api, url, withQuery } from "./lib/api.js";
export * from "./lib/data.js";
export * from "./lib/format.js";
export { navigate, setQuery } from "./lib/router.js";
export * from "./lib/stream.js";
export * from "./lib/view.js";
export { announce, toast } from "./ui/announce.js";
export * from "./ui/controls.js";
export * from "./ui/dialog.js";
export * from "./ui/feedback.js";
export { Revealed, reveal, spelledOut } from "./ui/hidden.js";
export { Icon } from "./ui/icons.js";
export * from "./ui/layout.js";
export { Search } from "./ui/search.js";
export * from "./ui/text.js";
export { ToolCall } from "./ui/tool-call.js";
