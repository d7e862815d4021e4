// A classic script, for what cannot wait for the modules: the chosen theme, and the request for a run or an agent.
document.documentElement.dataset.theme = "system";
try {
  document.documentElement.dataset.theme = localStorage.getItem("terret.theme") ?? "system";
  const token = localStorage.getItem("terret.token");
  if (token && !location.search && /^\/(runs\/(?!new$)|agents\/)[\w.-]+$/.test(location.pathname)) {
    const answer = fetch(`/api/v1${location.pathname}`, { headers: { Authorization: `Bearer ${token}` } });
    const data = answer.then((response) => (response.ok ? response.json() : null)).catch(() => null);
    window.askedEarly = { path: location.pathname, data };
  }
} catch {
  // Storage is switched off.
}
