"""Finding the tests and helpers of a Python, JavaScript, TypeScript, Go or Rust file."""

import re
from collections.abc import Callable, Iterator

from tree_sitter import Node

from terret.context.parsing import parse_tree
from terret.context.roles import GRAMMARS, extension
from terret.reviews.falsify.units import Unit, is_remark, text_of

_Path = tuple[str, ...]
_MAX_DEPTH = 40
_PYTHON_SETUP = re.compile(r"(async)?(set_?up|tear_?down).*|pytestmark", re.IGNORECASE)
_PYTHON_FIXTURE = re.compile(r"@[\w.]*fixture\b")
_PYTHON_BRANCHES = ("if_statement", "elif_clause", "else_clause", "block")
_SCRIPT_CALL = re.compile(
    r"(?:[fx]?(?:(?P<suite>describe|suite|context|test\.describe)|it|test|specify)|t\.test)"
    r"(?:\s*\.(?:only|skip|todo|concurrent|sequential|serial|shuffle|fails|failing|each|for|skipIf|runIf)"
    r"(?:\s*[(`<].*)?)*",
    re.DOTALL,
)
_SCRIPT_FUNCTIONS = ("arrow_function", "function_expression")
_PLACEHOLDER = re.compile(r"\$\{[^}]*\}|%[a-zA-Z#$%]|\$[\w.#]+|\\.")
_GO_TEST = re.compile(r"(?!TestMain$)(Test|Fuzz|Example)([^a-z].*)?")
_RUST_TEST = re.compile(r"#\[(\w+::)*(test|rstest|test_case|quickcheck)\b")
_RUST_ONLY_IN_TESTS = re.compile(r"#\[cfg\((all\(\s*)?test\b")


def find_units(file: str, content: bytes) -> list[Unit] | None:
    """None for a file of any other kind, or one that cannot be parsed in time."""
    grammar = GRAMMARS.get(extension(file), "")
    if grammar not in _FINDERS or not (root := parse_tree(content.replace(b"\r\n", b"\n"), grammar)):
        return None
    return list(_FINDERS[grammar](file, root, ()))


def separate_rust(content: bytes) -> tuple[bytes, bytes]:
    """A Rust file's own code, and its top-level items that exist only in tests."""
    root = parse_tree(content, "rust")
    code, tests, position = [], [], 0
    for nodes in _rust_items(root) if root else ():
        if _has_attribute(nodes, _RUST_TEST) or _has_attribute(nodes, _RUST_ONLY_IN_TESTS):
            code.append(content[position : nodes[0].start_byte])
            position = nodes[-1].end_byte
            tests.append(content[nodes[0].start_byte : position] + b"\n")
    return b"".join([*code, content[position:]]), b"".join(tests)


def _python(file: str, scope: Node, path: _Path) -> Iterator[Unit]:
    for node in scope.named_children:
        inner = node.child_by_field_name("definition") or node
        name, body = inner.child_by_field_name("name"), inner.child_by_field_name("body")
        decorators = "".join(text_of(child) for child in node.children if child.type == "decorator")
        if is_remark(node) or "import" in node.type:
            continue
        if node.type in _PYTHON_BRANCHES and "def test" in text_of(node):
            yield from _python(file, node, path)
        elif inner.type == "class_definition" and name and body and "def test" in text_of(body):
            yield Unit("setup", "python", file, (*path, text_of(name)), [node], [name, body])
            yield from _python(file, body, (*path, text_of(name)))
        elif name and text_of(name).startswith("test") and not _PYTHON_FIXTURE.search(decorators):
            yield Unit("test", "python", file, (*path, text_of(name)), [node], [name])
        else:
            target = name or (node.named_children[0].child_by_field_name("left") if node.named_children else None)
            names = frozenset(re.findall(r"\w+", text_of(target)) + re.findall(r"name=['\"](\w+)", decorators))
            if names and "autouse" not in decorators and not _PYTHON_SETUP.fullmatch(text_of(target)):
                yield Unit("helper", "python", file, (), [node], names=names)
            else:
                yield Unit("setup", "python", file, path, [node])


def _script(file: str, scope: Node, path: _Path, patterns: _Path = ()) -> Iterator[Unit]:
    for statement in scope.named_children if scope.type in ("program", "statement_block") else [scope]:
        if is_remark(statement) or statement.type == "import_statement":
            continue
        calls = list(_outermost(statement, _is_script_test))
        if not calls:
            declaration = statement.child_by_field_name("declaration") or statement
            declared = [declaration, *(n for n in declaration.named_children if n.type == "variable_declarator")]
            names = re.findall(r"[\w$]+", " ".join(text_of(node.child_by_field_name("name")) for node in declared))
            if not re.search(r"= require\([^()]*\);?$", text_of(statement)):
                yield Unit("helper" if names else "setup", "javascript", file, path, [statement], (), frozenset(names))
            continue
        alone = statement in (calls[0], calls[0].parent)
        around = None if alone else Unit("helper", "javascript", file, path, [statement], calls)
        yield from [around] if around else []
        for call in calls:
            yield from _script_call(file, call, path, patterns, around)


def _script_call(file: str, call: Node, path: _Path, patterns: _Path, around: Unit | None) -> Iterator[Unit]:
    title, *others = _arguments(call)
    quoted = title.type in ("string", "template_string")
    name = text_of(title)[1:-1] if quoted else text_of(title)
    pattern = ".*".join(map(re.escape, filter(None, _PLACEHOLDER.split(f"\0{name}\0")))) if quoted else ".*"
    path, patterns = (*path, name), (*patterns, pattern.replace("\0", ""))
    body = next((node.child_by_field_name("body") for node in others if node.type in _SCRIPT_FUNCTIONS), None)
    callee = _SCRIPT_CALL.fullmatch(text_of(call.child_by_field_name("function")))
    if len(path) > _MAX_DEPTH:
        return
    if callee and callee["suite"]:
        if body:
            yield Unit("setup", "javascript", file, path, [call], [title, body], around=around)
            yield from _script(file, body, path, patterns)
        return
    subtests = list(_outermost(body, _is_script_test)) if body else []
    yield Unit("test", "javascript", file, path, [call], [title, *subtests], patterns=patterns, around=around)
    for subtest in subtests:
        yield from _script_call(file, subtest, path, patterns, None)


def _is_script_test(node: Node) -> bool:
    callee = node.child_by_field_name("function")
    if not callee or callee.end_byte - callee.start_byte > 1_000_000 or len(_arguments(node)) < 2:
        return False
    return bool(_SCRIPT_CALL.fullmatch(text_of(callee)))


def _go(file: str, root: Node, path: _Path) -> Iterator[Unit]:
    for node in root.named_children:
        name = node.child_by_field_name("name")
        if is_remark(node) or node.type in ("import_declaration", "package_clause"):
            continue
        if name and file.endswith("_test.go") and _GO_TEST.fullmatch(text_of(name)):
            suite = ("[^/]+",) if node.type == "method_declaration" else ()
            yield from _go_test(file, node, name, (text_of(name),), (*suite, text_of(name)))
        elif text_of(name) in ("TestMain", "init"):
            yield Unit("setup", "go", file, path, [node])
        else:
            specs = [node] if name else _outermost(node, lambda inner: inner.type.endswith("_spec"))
            names = frozenset(text_of(part) for spec in specs for part in spec.children_by_field_name("name"))
            yield Unit("helper", "go", file, path, [node], names=names)


def _go_test(file: str, node: Node, name: Node, path: _Path, patterns: _Path) -> Iterator[Unit]:
    """A subtest with a fixed name is a test of its own. The rows of a table are cases of the test around them."""
    calls = [call for child in node.children for call in _outermost(child, _is_go_subtest)]
    subtests = [call for call in calls if _arguments(call)[0].type.endswith("string_literal")]
    subtests = subtests if len(path) < _MAX_DEPTH else []
    yield Unit("test", "go", file, path, [node], [name, *subtests], patterns=patterns)
    for call in subtests:
        title = re.sub(r"\s", "_", text_of(_arguments(call)[0])[1:-1])
        pattern = ".+".join(map(re.escape, re.split(r"\\.", title)))
        yield from _go_test(file, call, _arguments(call)[0], (*path, title), (*patterns, rf"{pattern}(#\d+)?"))


def _is_go_subtest(node: Node) -> bool:
    arguments = _arguments(node)
    is_run = len(arguments) == 2 and text_of(node.child_by_field_name("function")).endswith(".Run")
    return is_run and arguments[1].type == "func_literal"


def _rust(file: str, scope: Node, path: _Path) -> Iterator[Unit]:
    for nodes in _rust_items(scope):
        item = nodes[-1]
        name, body = item.child_by_field_name("name"), item.child_by_field_name("body")
        if item.type == "mod_item" and body and len(path) < _MAX_DEPTH:
            yield from _rust(file, body, (*path, text_of(name)))
        elif name and _has_attribute(nodes, _RUST_TEST):
            yield Unit("test", "rust", file, (*path, text_of(name)), nodes, [name])
        elif item.type != "use_declaration":
            yield Unit("helper", "rust", file, path, nodes, names=frozenset([text_of(name)] if name else []))


def _rust_items(scope: Node) -> Iterator[list[Node]]:
    """Each item, after its attributes."""
    nodes: list[Node] = []
    for node in scope.named_children:
        if not is_remark(node):
            nodes.append(node)
            if node.type != "attribute_item":
                yield nodes
                nodes = []


def _has_attribute(nodes: list[Node], pattern: re.Pattern[str]) -> bool:
    return any(pattern.match(text_of(node)) for node in nodes[:-1])


def _arguments(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments") if call.type == "call_expression" else None
    return [node for node in arguments.named_children if not is_remark(node)] if arguments else []


def _outermost(root: Node, wanted: Callable[[Node], bool]) -> Iterator[Node]:
    stack = [root]
    while stack:
        node = stack.pop()
        if wanted(node):
            yield node
        else:
            stack += reversed(node.named_children)


_FINDERS: dict[str, Callable[[str, Node, _Path], Iterator[Unit]]] = {
    "python": _python,
    **dict.fromkeys(("javascript", "typescript", "tsx"), _script),
    "go": _go,
    "rust": _rust,
}
