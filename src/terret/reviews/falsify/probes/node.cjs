// Loaded by each of the project's Node.js processes: has Vitest, Jest and `node --test` write down each test's outcome.
"use strict";
const fs = require("fs");

const report = `${process.env.TERRET_TEST_REPORTS}/node-${process.pid}`;
const program = process.argv[1] || "";
const given = process.argv.slice(2);
const has = (option) => given.some((word) => word.startsWith(option));

function addOptions(...options) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
}

// Vitest and Jest refuse an option that is given twice, and the command's own report would be thrown away anyway.
function dropOption(pattern) {
  for (let at; (at = process.argv.findIndex((word) => pattern.test(word))) > 1; ) {
    process.argv.splice(at, process.argv[at].includes("=") ? 1 : 2);
  }
}

// A test file's process sends its events to `node --test` through V8's serializer, whichever reporter is chosen.
function watchNodeTests() {
  const v8 = require("v8");
  const write = (record) =>
    fs.appendFileSync(report, `${JSON.stringify({ family: "javascript", file: program, ...record })}\n`);
  const messageOf = (error) =>
    error instanceof Uint8Array ? v8.deserialize(error.subarray(1)).properties.message.value : error && error.message;
  const names = [];
  let reported = false;
  let crash = "";

  function see({ type, data }) {
    if (type === "test:start") names.splice(data.nesting, Infinity, data.name);
    if ((type !== "test:pass" && type !== "test:fail") || data.details.type === "suite") return;
    const outcome = data.skip || data.todo ? "skipped" : type === "test:pass" ? "passed" : "failed";
    const record = { path: [...names.slice(0, data.nesting), data.name], line: data.line, outcome };
    try {
      record.message = messageOf(data.details.error);
    } finally {
      write(record);
      reported = true;
    }
  }

  const { writeValue } = v8.Serializer.prototype;
  v8.DefaultSerializer.prototype.writeValue = function (value) {
    try {
      if (value && value.data) see(value);
    } catch {}
    return writeValue.call(this, value);
  };
  process.on("uncaughtExceptionMonitor", (error) => (crash = String(error)));
  process.on("exit", (code) => code && !reported && write({ path: [], outcome: "failed", message: crash, whole: true }));
}

if (/[/]vitest(\.mjs)?$/.test(program)) {
  dropOption(/^--outputFile(\.json)?(=|$)/);
  addOptions("--reporter=json", `--outputFile.json=${report}`, ...(has("--reporter") ? [] : ["--reporter=default"]));
  if (knowsLocations()) addOptions("--includeTaskLocation");
} else if (/[/]jest(\.js)?$/.test(program)) {
  dropOption(/^--outputFile(=|$)/);
  addOptions(`--outputFile=${report}`, ...["--json", "--testLocationInResults"].filter((option) => !has(option)));
} else if (process.env.NODE_TEST_CONTEXT === "child-v8") {
  watchNodeTests();
}

function knowsLocations() {
  try {
    const manifest = fs.realpathSync(program).replace(/[^/]*$/, "package.json");
    return parseInt(JSON.parse(fs.readFileSync(manifest)).version) >= 3 && !has("--includeTaskLocation");
  } catch {
    return false;
  }
}
