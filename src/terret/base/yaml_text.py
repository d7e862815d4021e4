"""The one loader for YAML that people wrote, with bounds on what it may expand to."""

import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import yaml

from terret.base.errors import TerretError
from terret.base.text import MAX_DEPTH, foreign_markup

MAX_NODES = 1_000_000
MAX_CHARACTERS = 16 * 1024 * 1024
_MAX_NUMBER = 1000
_MAX_RETRIED = 64 * 1024

_FAULTS = (yaml.YAMLError, ValueError, AttributeError, LookupError, OverflowError)  # also of bad tags and escapes
_ONLY_LIBYAML = "Unicode character escape|unexpected ':'|tab character where an indentation space"
_T = TypeVar("_T")


class _Values(yaml.constructor.SafeConstructor):
    def construct_text(self, node: yaml.ScalarNode) -> str:
        """JSON writes an emoji as two escapes, which PyYAML leaves as two halves."""
        text = str(self.construct_scalar(node))
        return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")

    def construct_number(self, node: yaml.ScalarNode) -> int:
        """Python would take minutes over `1:1:1:...`, and then refuse to print it."""
        if len(node.value) > _MAX_NUMBER:
            raise yaml.MarkedYAMLError(
                problem=f"a number has over {_MAX_NUMBER:,} digits", problem_mark=node.start_mark
            )
        return int(self.construct_yaml_int(node))


_Values.add_constructor("tag:yaml.org,2002:str", _Values.construct_text)  # type: ignore[type-var]
_Values.add_constructor("tag:yaml.org,2002:int", _Values.construct_number)  # type: ignore[type-var]


def parse_yaml(text: str, name: str) -> Any:
    """Parses one document. Errors name `name` and the line."""
    return _parse(text, name, lambda text, loader: _value(yaml.compose(text, loader)))


def parse_documents(text: str, name: str) -> list[tuple[Any, yaml.Node]]:
    """Each document's value, and the tree as it was written, which knows its lines."""

    def documents(text: str, loader: Any) -> list[tuple[Any, yaml.Node]]:
        # Making the value writes merged keys into its tree.
        return list(zip(map(_value, yaml.compose_all(text, loader)), yaml.compose_all(text, loader), strict=True))

    return _parse(text, name, documents)


def _value(node: yaml.Node | None) -> Any:
    return None if node is None else _Values().construct_document(node)


def _parse(text: str, name: str, read: Callable[[str, Any], _T]) -> _T:
    text = text.lstrip("\ufeff").replace("\n\ufeff", "\n")  # joining files leaves their marks at the start of a line

    def attempt(loader: Any) -> _T:
        _check_size(yaml.parse(text, loader), name)
        return read(text, loader)

    try:
        if yaml.__with_libyaml__:
            try:
                return attempt(yaml.CSafeLoader)
            except _FAULTS as error:
                # libyaml is ten times faster, but it refuses a few valid forms, and its errors say less.
                if len(text) > _MAX_RETRIED and not re.search(_ONLY_LIBYAML, str(error)):
                    raise
        return attempt(yaml.SafeLoader)
    except _FAULTS as error:
        raise _bad_yaml(error, text, name) from None


def _bad_yaml(error: Exception, text: str, name: str) -> TerretError:
    mark = getattr(error, "problem_mark", None)
    line, problem = mark.line + 1 if mark else 0, str(getattr(error, "problem", None) or error)
    advice = "Correct it; quote text that contains `: ` or `#`."
    if isinstance(error, yaml.reader.ReaderError) and (found := yaml.reader.Reader.NON_PRINTABLE.search(text)):
        line, problem = (
            text.count("\n", 0, found.start()) + 1,
            f"it holds the invisible character U+{ord(found[0]):04X}",
        )
        advice = "Remove it."
    elif markup := foreign_markup(text):
        problem, advice = markup, "Correct it."
    elif found := re.search(r"(?m)^[ -]*+(?:[\w.-]++:)?\xa0", text):
        line = text.count("\n", 0, found.start()) + 1
        problem, advice = "a no-break space stands in the place of a space", "Type a plain space."
    elif line and re.match(r" *\t", "".join(text.split("\n", line)[line - 1 : line])):
        problem, advice = "the line is indented with a tab", "Indent with spaces."
    return TerretError("bad-yaml", f"{name}{f':{line}' if line else ''} is not valid YAML: {problem:.300}.", advice)


def _check_size(events: Iterable[yaml.Event], name: str) -> None:
    """Counts the values and their characters as if every alias were written out."""
    nodes = characters = 0
    anchored: dict[str | None, tuple[int, int, int]] = {}  # values, characters and levels
    open_nodes: list[tuple[str | None, int, int]] = []
    reached = [0]  # the deepest level in the document, and in each open node
    for event in events:
        size = 0, 0, 0
        if isinstance(event, yaml.ScalarEvent):
            size = anchored[event.anchor] = 1, len(event.value), 0
        elif isinstance(event, yaml.AliasEvent):
            size = anchored.get(event.anchor, size)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append((event.anchor, nodes, characters))
            reached.append(0)
            size, anchored[event.anchor] = (1, 0, 0), (MAX_NODES, 0, 0)  # an alias inside its own anchor never ends
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, nodes_before, characters_before = open_nodes.pop()
            size = 0, 0, reached.pop() - len(open_nodes)
            anchored[anchor] = nodes - nodes_before, characters - characters_before, size[2]
        nodes, characters = nodes + size[0], characters + size[1]
        reached[-1] = max(reached[-1], len(open_nodes) + size[2])
        if reached[-1] > MAX_DEPTH:
            raise TerretError("file-too-large", f"{name} is nested more than {MAX_DEPTH} levels deep.", "Flatten it.")
        if nodes > MAX_NODES or characters > MAX_CHARACTERS:
            message = f"{name} expands to more than {MAX_NODES:,} values or {MAX_CHARACTERS:,} characters."
            raise TerretError("file-too-large", message, "Remove the nested aliases.")
