"""`readme-package-v1`: nine checks of a README that an agent wrote for an npm package."""

import json
import os
import posixpath
import re
import shlex
from dataclasses import dataclass, field
from urllib.parse import unquote

from markdown_it import MarkdownIt

from terret.base.files import crosses_link
from terret.base.json_text import BadJsonError, parse_json
from terret.experiments.files import File, lay_over
from terret.experiments.formats import ReadmeContract
from terret.experiments.grading import Bench, Check, Grade, GraderError, Submission

_README = "README.md"
_EXAMPLE = ".terret-example.mjs"
_EXAMPLE_SECONDS, _TEST_SECONDS = 30, 120
_MAX_EXAMPLES = 10


@dataclass
class _Document:
    headings: set[str] = field(default_factory=set)
    code: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    quick_start: list[tuple[str, str]] = field(default_factory=list)
    """The language and the text of each block in that section."""


@dataclass(frozen=True)
class ReadmeGrader:
    contract: ReadmeContract

    def identity(self) -> object:
        return self.contract.model_dump()

    def grade(self, submission: Submission) -> Grade:
        # The package is judged as it was, so that an agent cannot rename it or weaken its test script.
        with submission.bench(protected=["package.json"]) as bench:
            name = _package_name(bench)
            if (tools := bench.run("node --version && npm --version", _EXAMPLE_SECONDS)).code != 0:
                raise GraderError(f"This grader needs node and npm on PATH. {tools.summary}")
            text = bench.read(_README)
            if text is None or _README not in submission.changed_files:
                checks = [Check("readme", False, 100, f"No {_README} was written.")]
            else:
                checks = [submission.scope(15), *self._checks(bench, name, text)]
        return Grade(sum(check.weight for check in checks if check.passed), tuple(checks))

    def _checks(self, bench: Bench, name: str, text: str) -> list[Check]:
        contract, document = self.contract, _parse(text)
        code, lowered = "\n".join(document.code), text.casefold()
        headings = [heading for heading in contract.required_headings if _plain(heading) not in document.headings]
        links = [link for link in document.links if not self._link_holds(bench, link)]
        install = f"npm install {name}"
        choices = [[token] for token in contract.required_code_tokens] + contract.required_any_code_tokens
        tokens = [" or ".join(choice) for choice in choices if not any(token in code for token in choice)]
        claims = [claim for claim in contract.forbidden_claims if claim.casefold() in lowered]
        return [
            _unless("structure", 10, "Missing headings", headings),
            _unless("links", 5, "Broken or forbidden links", links),
            _unless("installation", 10, "Missing command", [install] * (install not in code)),
            self._public_api(bench, name, code),
            _unless("behaviour", 15, "Missing from its code", tokens),
            self._quick_start(bench, document),
            _ran("package-tests", 10, bench, "npm test", _TEST_SECONDS),
            _unless("no-invented-claims", 5, "Forbidden claims", claims),
        ]

    def _link_holds(self, bench: Bench, link: str) -> bool:
        if link.startswith("#") or link.lower().startswith(("mailto:", "data:")):
            return True
        if re.match(r"([a-z][a-z\d+.-]*:)?//", link, re.IGNORECASE):
            return not self.contract.forbid_remote_links
        path = posixpath.normpath(unquote(re.split(r"[#?]", link)[0]))
        if path.split("/")[0] in ("", "..") or not os.path.lexists(bench.files / path):
            return False
        return not crosses_link(bench.files, posixpath.dirname(path))

    def _public_api(self, bench: Bench, name: str, code: str) -> Check:
        """A package can import itself by name only if it declares `exports`."""
        probe = (
            f"import({json.dumps(name)})"
            ".catch(() => import(require.resolve('./'))).catch(() => import('./src/index.mjs'))"
            ".then(m => console.log('\\n' + Object.keys(m).join(' ')))"
        )
        ran = bench.run(f"node -e {shlex.quote(probe)}", _EXAMPLE_SECONDS)
        if ran.code != 0:
            return Check("public-api", False, 15, f"The package does not load. {ran.summary}")
        exported = ran.stdout.rstrip("\n").rpartition("\n")[2].split()
        missing = [each for each in self.contract.public_api if each not in exported or each not in code]
        return _unless("public-api", 15, "Not both exported and shown as code", missing)

    def _quick_start(self, bench: Bench, document: _Document) -> Check:
        languages = [language.lower() for language in self.contract.example_languages]
        check = Check("quick-start", False, 15, f"Quick Start has no example in {', '.join(languages)}.")
        for example in [text for language, text in document.quick_start if language in languages][:_MAX_EXAMPLES]:
            lay_over(bench.files, {_EXAMPLE: File(example.encode())})
            # Read-only, or an example could rewrite the tests that run next.
            check = _ran("quick-start", 15, bench.read_only(), f"node {_EXAMPLE}", _EXAMPLE_SECONDS)
            (bench.files / _EXAMPLE).unlink()
            if not check.passed:
                break
        return check


def _package_name(bench: Bench) -> str:
    try:
        return str(parse_json(bench.read("package.json") or "", "package.json")["name"])
    except (BadJsonError, LookupError, TypeError):
        raise GraderError("The fixture has no package.json with a name.") from None


def _unless(id: str, weight: int, label: str, faults: list[str]) -> Check:
    return Check(id, not faults, weight, f"{label}: {', '.join(faults)}"[:1000] if faults else "")


def _ran(id: str, weight: int, bench: Bench, command: str, timeout: float) -> Check:
    ran = bench.run(command, timeout)
    return Check(id, ran.code == 0, weight, "" if ran.code == 0 else ran.summary)


def _plain(heading: str) -> str:
    return re.sub(r"[*_`]", "", heading).strip().casefold()


def _parse(text: str) -> _Document:
    document, tokens, quick_start = _Document(), MarkdownIt().enable("table").parse(text), ""
    for number, token in enumerate(tokens):
        if token.type == "heading_open":
            document.headings.add(title := _plain(tokens[number + 1].content))
            if title == "quick start":
                quick_start = token.tag
            elif token.tag <= quick_start:
                quick_start = ""
        elif token.type in ("fence", "code_block"):
            document.code.append(token.content)
            if quick_start:
                document.quick_start.append((token.info.strip().partition(" ")[0].lower(), token.content))
        for child in token.children or ():
            if child.type == "code_inline":
                document.code.append(child.content)
            elif target := child.attrs.get("href") or child.attrs.get("src"):
                document.links.append(str(target))
    return document
