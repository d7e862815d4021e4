"""The commands that build and check a folder, read from its own build files. None of them is run."""

import re
from collections.abc import Iterator

from terret.hub.scaffold.packages import Package, packages_in
from terret.hub.scaffold.python_commands import python_commands
from terret.hub.scaffold.survey import Survey, string, table

# Each purpose, with the names that projects give its target or script, best first.
_PURPOSES = {
    "Set up": ("setup", "bootstrap", "deps", "install-dev", "dev-install"),
    "Build": ("build", "compile"),
    "Test": ("test", "tests", "test:unit", "test-unit", "unit-test", "unit"),
    "Test every environment": (),
    "Lint": ("lint",),
    "Format": ("format", "fmt"),
    "Fix lint": ("lint:fix", "lint-fix"),
    "Type check": ("typecheck", "type-check", "check-types", "check:types", "test:types", "mypy"),
    "Check": ("check", "verify"),
    "Regenerate": ("generate", "codegen"),
}
_MAKE_RULE = re.compile(
    r"^(?P<names>[\w./-][\w./ -]*)::?(?![:=])(?![^\n#;]*=).*\n?(?P<recipe>(?:\t.*\n?)*)", re.MULTILINE
)
# A recipe counts only if it can be called without arguments.
_JUST_RECIPE = re.compile(r"""^@?([A-Za-z][\w-]*)(?: +(?:\*\$?\w+|\+?\$?\w+=(?:"[^"]*"|'[^']*'|\w+)))* *:(?!=)""", re.M)
_INSTALLS_DEPENDENCIES = re.compile(r"\b(?:uv sync|(?:pip|poetry|pdm|pnpm|yarn|bun) install|npm (?:ci|install)(?! -g))")


def commands_in(survey: Survey, folder: str) -> dict[str, list[str]]:
    """By purpose. A Makefile or justfile knows the project best, so it hides the tools' own commands."""
    found: dict[str, list[str]] = {purpose: [] for purpose in _PURPOSES}
    for package in packages_in(survey, folder):
        for purpose, command in _package_commands(survey, package):
            found[purpose].append(command)
    if not survey.find(folder, "go.mod") and survey.find_above(folder, "go.mod") and _has_go_files(survey, folder):
        found["Test"].append("go test ./...")
    if not found["Lint"] and survey.find(folder, ".pre-commit-config.yaml"):
        found["Lint"].append("pre-commit run --all-files")
    for purpose, command in (*_named("make", _make_targets(survey, folder)), *_named("just", _recipes(survey, folder))):
        found[purpose] = [command]
    return {purpose: commands for purpose, commands in found.items() if commands}


def _has_go_files(survey: Survey, folder: str) -> bool:
    return any(path.endswith(".go") for path in survey.below(folder))


def _named(runner: str, names: set[str]) -> Iterator[tuple[str, str]]:
    for purpose, usual in _PURPOSES.items():
        if name := next((name for name in (*usual, *["install"] * (purpose == "Set up")) if name in names), None):
            yield purpose, f"{runner} {name}"


def _make_targets(survey: Survey, folder: str) -> set[str]:
    """`install` counts only where it installs the dependencies. Most often it installs the program on the system."""
    text = survey.text(survey.find(folder, "GNUmakefile", "makefile", "Makefile"))
    text = re.sub(r"(?ms)^define\b.*?^endef\b", "", text.replace("\\\n", " "))
    return {
        name
        for rule in _MAKE_RULE.finditer(text)
        for name in rule["names"].split()
        if name != "install" or _INSTALLS_DEPENDENCIES.search(rule["recipe"])
    }


def _recipes(survey: Survey, folder: str) -> set[str]:
    return set(_JUST_RECIPE.findall(survey.text(survey.find(folder, "justfile", "Justfile", ".justfile")))) - {
        "install"
    }


def _package_commands(survey: Survey, package: Package) -> Iterator[tuple[str, str]]:
    if package.language == "Python":
        yield from python_commands(survey, package)
    elif package.language == "Node":
        yield from _node_commands(survey, package)
    elif package.language == "Go":
        linted = survey.find_above(package.folder, ".golangci.yml", ".golangci.yaml", ".golangci.toml")
        yield from {"Build": "go build ./...", "Test": "go test ./...", "Format": "go fmt ./..."}.items()
        yield "Lint", "golangci-lint run" if linted else "go vet ./..."
    else:
        everything = " --workspace" * ("workspace" in survey.data(package.manifest))
        yield from {"Build": f"cargo build{everything}", "Test": f"cargo test{everything}"}.items()
        if any("clippy" in survey.text(path) for path in (package.manifest, *survey.below(".github/workflows"))):
            yield "Lint", f"cargo clippy{everything}"
        yield "Format", "cargo fmt --all" if everything else "cargo fmt"


def _node_commands(survey: Survey, package: Package) -> Iterator[tuple[str, str]]:
    data = survey.data(package.manifest)
    # `install` is a hook here, and `npm init` writes a test script that only fails.
    scripts = {
        name
        for name, script in table(data, "scripts").items()
        if name != "install" and string(script) and not re.search(r"no test specified|--watch(?:All)?(?!\S)", script)
    }
    if package.lock and package.manager == "npm" and survey.find(package.folder, "package-lock.json"):
        yield "Set up", "npm ci"
    elif package.lock or table(data, "dependencies") or table(data, "devDependencies"):
        yield "Set up", f"{package.manager} install"
    for purpose, command in _named(f"{package.manager} run", scripts):
        yield purpose, "npm test" if command == "npm run test" else command
