"""Make targets, package scripts and programs that the rules say to run, and that the repository does not have."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from terret.hub.checks.listing import Listing
from terret.hub.checks.makefiles import MAKEFILES, Makefile
from terret.hub.checks.packages import MANAGERS, Package, is_built_in, read_package
from terret.hub.checks.pages import Fault, Once, Page, fault
from terret.hub.checks.stale_paths import StalePaths, home_of
from terret.hub.checks.wording import is_example, is_placeholder, may_be_absent
from terret.hub.layout import folders_down_to, is_within
from terret.hub.markdown import Code

_SHELLS = ("", "sh", "bash", "shell", "zsh", "console", "shell-session", "fish", "powershell")
_INTERPRETERS = ("python", "python3", "bash", "sh", "node", "tsx", "ruby", "source")
_PREFIX = re.compile(r"^(?:[\s(]+|[$>%] |\w+=\S* |(?:sudo|time|env|corepack|npx|(?:uv|poetry) run) )*")
_QUOTED = re.compile(r""""[^"]*"|'[^']*'|<[^<>]*>""")
_NAME = re.compile(r"[A-Za-z_][\w:.-]*\w")
_PROSE = re.compile(r"(?:sure|an?|the|it|them|this|your|changes|to|and|or|is|with|for|workspaces?|scripts|commands)")
_FOLDER_OPTIONS = ("-C", "--directory", "--dir", "--prefix", "--cwd")
_PACKAGE_OPTIONS = ("--filter", "-F", "--workspace", "workspace")
_RECURSIVE = {"-r", "--recursive", "--workspaces", "-ws", "--parallel"}
_ELSEWHERE = re.compile(
    r"\b(?:from|in|inside|within|into)\b(?![^.\n]{0,30}\broot)[^.\n]{0,40}"
    r"\b(?:packages?|director(?:y|ies)|dir|folders?|workspaces?|apps?)\b"
    r"|\b(?:per|each|every|individual)[ -](?:package|app|module|librar|workspace)|package[ -](?:level|specific)",
    re.IGNORECASE,
)
_NAMED_FOLDER = re.compile(r"(?<![\w./-])(?:[\w.@-]*/)+[\w.-]*|`[\w.-]+`|\bcd [\w.-]+|\*\*[\w .-]+:?\*\*")
_HEADING = re.compile(r"^#+ .*", re.MULTILINE)
_GENERATORS = ("CMakeLists.txt", "configure", "configure.ac", "Makefile.am", "Makefile.in", "Makefile.PL")


@dataclass(frozen=True)
class _Command:
    page: Page
    line: int
    words: list[str]
    folder: str
    """As a `cd` before it named it, or empty."""
    span: Code | None
    """None in a code block."""

    def is_excused(self) -> bool:
        """Whether its sentence says that it need not work."""
        page, span = self.page, self.span
        return span is not None and (is_example(page, span.start) or may_be_absent(page, span.start, span.end))


class StaleCommands:
    def __init__(self, listing: Listing, paths: StalePaths) -> None:
        self._listing = listing
        self._paths = paths
        self._makefiles: dict[str, Makefile] = {}
        self._packages: dict[str, Package] = {}

    def check(self, page: Page) -> Iterator[Fault]:
        for passage in page.markdown.passages:
            for code in passage.code:
                if " " in code.text:
                    yield from self._script(page, code.line, code.text, code)
        for block in page.markdown.blocks:
            if block.language in _SHELLS:
                yield from self._script(page, block.line, block.text)

    def _script(self, page: Page, first_line: int, text: str, span: Code | None = None) -> Iterator[Fault]:
        folder = ""
        for number, line in enumerate(text.split("\n"), first_line):
            plain = _QUOTED.sub(lambda match: match[0][1:-1] if _is_word(match[0]) else "$", line[:1000])
            for part in re.split(r"&&|\|\|?|;", re.split(r"(?:^|\s)#", plain)[0]):
                words = _PREFIX.sub("", part).rstrip(") \\").split()
                if words[:1] in (["cd"], ["pushd"]):
                    folder = words[-1]
                elif words:
                    yield from self._command(_Command(page, number, words, folder, span))

    def _command(self, command: _Command) -> Iterator[Fault]:
        program, *arguments = command.words
        # A folder that is not in the repository is another project, or one that an earlier command makes.
        if command.folder and self._folders(command.page, command.folder) == []:
            return
        if program == "make":
            yield from self._make(command)
        elif program in MANAGERS:
            yield from self._run_script(command)
        elif program.startswith("./") or (program in _INTERPRETERS and arguments):
            word = program if program.startswith("./") else arguments[0]
            missing = list(self._paths.check_program(command.page, command.line, word))
            is_stale = missing and not command.is_excused()
            yield from missing if is_stale else self._paths.suspect(command.page, command.line, word)

    def _make(self, command: _Command) -> Iterator[Fault]:
        options, words = _split(command.words[1:], (*_FOLDER_OPTIONS, "-f", "--file", "-I", "-o", "-W"))
        if "-f" in options or "--file" in options or any(map(_PROSE.fullmatch, words)):
            return
        files = sorted((path for name in MAKEFILES for path in self._listing.files_named(name)), key=len)
        if not (files or command.page.kind == "rules"):
            return
        near = self._near(command, options, files)
        for target in words if near is not None else ():
            if not _NAME.fullmatch(target) or is_placeholder(target):
                continue
            if any(self._makefile(path).has(target) for path in near or ()) or command.is_excused():
                if (own := _own(command, options, files, MAKEFILES)) and not self._makefile(own).has(target):
                    rule = rf"(?m)^(?:[\w.-]+ +)*{re.escape(target)}(?: +[\w.-]+)* *:(?!:?=)"
                    yield _suspicion("stale-make-target", command, own, f"target `{target}`", rule)
            elif not self._is_generated(command.page):
                where = f"{near[0]} has no" if near and len(near) == 1 else "No Makefile here has the"
                yield fault("stale-make-target", command.page.path, command.line, f"{where} target `{target}`.")

    def _is_generated(self, page: Page) -> bool:
        """Whether a build system around the page writes the Makefile."""
        folders = folders_down_to(page.folder)
        return any(self._listing.exists(posixpath.join(folder, name)) for folder in folders for name in _GENERATORS)

    def _run_script(self, command: _Command) -> Iterator[Fault]:
        manager = command.words[0]
        options, words = _split(command.words[1:], (*_FOLDER_OPTIONS, *_PACKAGE_OPTIONS, *["-w"] * (manager == "npm")))
        is_explicit = words[:1] in (["run"], ["run-script"])
        name = "".join(words[is_explicit : is_explicit + 1])
        if not _NAME.fullmatch(name) or is_placeholder(name) or _PROSE.fullmatch(name) or "--if-present" in options:
            return
        # `npm test` does run a script, but is also how people say "the tests" of any project.
        is_shorthand = not is_explicit and name in ("test", "start") and manager != "bun"
        if not (is_explicit or is_shorthand or _is_script(manager, name)):
            return
        or_program = manager != "npm" and ":" not in name and not is_shorthand
        if not (self._package_files or command.page.kind == "rules") or (or_program and "." in name):
            return
        own = _own(command, options, self._package_files, ("package.json",))
        if own and self._package(own).runs(name, or_program=or_program):
            return
        near = self._selected(command, options)
        if near is None or (near and self._package(near[0]).scripts is None):
            return
        is_found = is_shorthand or any(self._package(path).runs(name, or_program=or_program) for path in near)
        if not (is_found or (or_program and self._is_program(name)) or command.is_excused()):
            where = f"{near[0]} has no" if len(near) == 1 else "No package.json here has the"
            yield fault("stale-script", command.page.path, command.line, f"{where} script `{name}`.")
        elif own:
            script = rf'"scripts"\s*:\s*\{{(?:[^"}}]|"(?:\\.|[^"\\])*")*?"{re.escape(name)}"\s*:'
            yield _suspicion("stale-script", command, own, f"script `{name}`", script)

    def _selected(self, command: _Command, options: dict[str, str]) -> list[str] | None:
        selector = next((options[name] for name in (*_PACKAGE_OPTIONS, "-w") if options.get(name)), "")
        if not selector:
            return self._near(command, options, self._package_files)
        named = [path for path in self._package_files if self._package(path).name == selector]
        return named if named and command.words.count("--filter") < 2 else self._package_files

    def _is_program(self, name: str) -> bool:
        installed = self._listing.exists(f"node_modules/.bin/{name}")
        return installed or any(name in self._package(path).programs for path in self._package_files)

    def _near(self, command: _Command, options: dict[str, str], files: list[str]) -> list[str] | None:
        """The files that the command may use, or None if it runs somewhere unknown."""
        page = command.page
        if folder := next((options[name] for name in _FOLDER_OPTIONS if name in options), command.folder):
            if not (places := self._folders(page, folder)):
                return None
            # A block's later lines may start from the top again.
            places += [home_of(page)] * (folder == command.folder)
            if command.words[0] != "make":  # package managers look upwards
                places = [above for place in places for above in folders_down_to(place)]
            return [path for path in reversed(files) if posixpath.dirname(path) in places]
        return _likely(command, options, files)

    def _folders(self, page: Page, folder: str) -> list[str]:
        if folder.startswith(("/", "~")):
            return []
        places = [posixpath.normpath(posixpath.join(base, folder)) for base in folders_down_to(page.folder)]
        found = [place for place in places if not place.startswith("..") and self._listing.is_folder(place)]
        found = found or self._listing.ending_with(posixpath.normpath(folder))
        return ["" if place == "." else place for place in found if not self._listing.is_opaque(f"{place}/_")]

    @cached_property
    def _package_files(self) -> list[str]:
        return self._listing.files_named("package.json")

    def _makefile(self, path: str) -> Makefile:
        if path not in self._makefiles:
            self._makefiles[path] = Makefile(self._listing, path)
        return self._makefiles[path]

    def _package(self, path: str) -> Package:
        if path not in self._packages:
            self._packages[path] = read_package(self._listing, path)
        return self._packages[path]


def _likely(command: _Command, options: dict[str, str], files: list[str]) -> list[str]:
    """Those at or above the page's folder, and others if the section around the command may send the reader there."""
    page = command.page
    home = home_of(page) if page.kind in ("rules", "map") else ""
    above = set(folders_down_to(home))
    own = [path for path in files if path.rpartition("/")[0] in above]
    section = page.section_at(command.line)
    is_open = not own or page.kind not in ("rules", "map") or options.keys() & _RECURSIVE or _ELSEWHERE.search(section)
    named = {
        name.lower()
        for text in (*_NAMED_FOLDER.findall(section), *_HEADING.findall(section))
        for name in re.findall(r"[\w.-]*\w", text)
    } - {word.lower() for word in command.words}
    others = [
        path for path in files if (is_open and is_within(path, home)) or f"/{path}".split("/")[-2].lower() in named
    ]
    return list(dict.fromkeys([*reversed(own), *others]))


def _is_script(manager: str, name: str) -> bool:
    """Whether `MANAGER NAME` looks for a script, though `run` is left out."""
    return manager != "npm" and not is_built_in(manager, name) and (manager != "bun" or ":" in name)


def _own(command: _Command, options: dict[str, str], files: list[str], names: tuple[str, ...]) -> str | None:
    """The nearest of `files` at or above the page, unless the command says that it runs elsewhere."""
    if command.folder or options.keys() & {*_FOLDER_OPTIONS, *_PACKAGE_OPTIONS, *_RECURSIVE, "-w"}:
        return None
    above = (posixpath.join(base, name) for base in reversed(folders_down_to(command.page.folder)) for name in names)
    return next((path for path in above if path in files), None)


def _suspicion(rule: str, command: _Command, file: str, what: str, pattern: str) -> Fault:
    message = f"{file} has lost the {what} since this was written."
    return fault(rule, command.page.path, command.line, message, if_once=Once((file,), pattern))


def _is_word(quoted: str) -> bool:
    return quoted[0] != "<" and bool(re.fullmatch(r"[\w@/:.-]+", quoted[1:-1]))


def _split(arguments: list[str], with_value: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    """The options with their values, and the other words, up to `--` or a redirection."""
    options, words, rest = {}, [], iter(arguments)
    for word in rest:
        if word == "--" or re.match(r"\d?[<>]|[-(\u2013\u2014\u2192]$|\(|//", word):
            break
        if word in with_value:
            options[word] = next(rest, "")
        elif word.startswith("-C"):
            options["-C"] = word[2:]
        elif word.startswith("-"):
            options[word.partition("=")[0]] = word.partition("=")[2]
        else:
            words.append(word)
    return options, words
