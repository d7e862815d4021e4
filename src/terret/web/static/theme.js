// A classic script, so that a chosen theme is in place before the first paint.
try {
  document.documentElement.dataset.theme = localStorage.getItem("terret.theme") ?? "system";
} catch {
  document.documentElement.dataset.theme = "system";
}
