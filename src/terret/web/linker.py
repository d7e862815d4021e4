"""Joins the studio's modules into one script, since a browser takes longer over each file than over its code.

It knows only the forms of `import` and `export` that those modules use, and no cycles or variables that are exported
and then changed. A module runs when it is first imported, as it would on its own.
"""

import json
import posixpath
import re
from collections.abc import Mapping

# A statement starts a line, or follows another in a minified library.
_STATEMENT = re.compile(
    r"""(?:^|(?<=[;}]))(?:
        (?P<verb>import|export)\s*(?P<names>\{[\w$\s,]*\}|\*|[\w$]+(?=\ ))\s*from\s*"(?P<source>\.[^"]+)"
      | export\s*(?P<own>\{[\w$\s,]*\})
      | export\ (?P<default>default\ )(?=function)
      | export\ (?=(?:async\ function|function|class|const)\ (?P<declared>[\w$]+))
    )""",
    re.MULTILINE | re.VERBOSE,
)
_LOADER = """const loaded = {};
const need = (name) => (loaded[name] ??= modules[name]());
const importLater = async (path) => need(path.replace("./", ""));
"""


def link(modules: Mapping[str, str], entry: str) -> str:
    """The keys are paths from the entry's folder. Only the entry may call `import()`."""
    modules = {**modules, entry: modules[entry].replace("await import(", "await importLater(")}
    functions = "".join(f"{json.dumps(name)}() {{\n{_body(name, text)}\n}},\n" for name, text in modules.items())
    return f"const modules = {{\n{functions}}};\n{_LOADER}need({json.dumps(entry)});\n"


def _body(name: str, text: str) -> str:
    exports: list[str] = []

    def rewritten(match: re.Match[str]) -> str:
        if match["default"]:
            exports.append("default: defaultExport")
            return "const defaultExport = "
        if not match["source"]:
            exports.extend(f"{outer}: {inner}" for inner, outer in _pairs(match["own"] or match["declared"]))
            return ""
        source = f"need({json.dumps(posixpath.normpath(posixpath.join(posixpath.dirname(name), match['source'])))})"
        names = match["names"]
        if names == "*":
            exports.append(f"...{source}")
        elif match["verb"] == "export":
            exports.extend(f"{ours}: {source}.{theirs}" for theirs, ours in _pairs(names))
        else:
            pairs = _pairs(names if names.startswith("{") else f"default as {names}")
            return f"const {{{', '.join(f'{theirs}: {ours}' for theirs, ours in pairs)}}} = {source}"
        return ""

    return f"{_STATEMENT.sub(rewritten, text)}\n;return {{{', '.join(exports)}}};"


def _pairs(names: str) -> list[tuple[str, str]]:
    """`{a, b as c}` gives (a, a) and (b, c)."""
    return [(words[0], words[-1]) for part in names.strip("{}").split(",") if (words := part.split())]
