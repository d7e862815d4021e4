"""Reading a file's outline with tree-sitter.

Only declarations are walked. Compiling a grammar's tags query takes longer than parsing a small repository.
"""

import importlib
import math
import re
import time
from collections.abc import Iterator
from functools import cache

from tree_sitter import Language, Node, Parser

from terret.context.outlines import Outline, Symbol

_KINDS = {
    node_type: kind
    for kind, node_types in {
        "function": "function_definition function_declaration generator_function_declaration function_item "
        "function_signature_item function_signature method_definition method_declaration constructor_declaration "
        "abstract_method_signature",
        "class": "class_definition class_declaration abstract_class_declaration class_specifier record_declaration",
        "interface": "interface_declaration trait_item annotation_type_declaration",
        "type": "type_alias_declaration type_spec type_alias type_item type_definition alias_declaration struct_item "
        "struct_specifier union_item union_specifier enum_item enum_declaration enum_specifier",
        "macro": "macro_definition preproc_function_def preproc_def",
        "value": "variable_declarator const_spec var_spec const_item static_item assignment assignment_expression "
        "public_field_definition field_definition declaration",
    }.items()
    for node_type in node_types.split()
}
_WRAPPER_TYPES = (
    "decorated_definition expression_statement if_statement else_clause try_statement block export_statement "
    "lexical_declaration variable_declaration ambient_declaration internal_module module statement_block "
    "type_declaration const_declaration var_declaration var_spec_list mod_item foreign_mod_item declaration_list "
    "enum_body_declarations namespace_definition template_declaration linkage_specification preproc_if preproc_ifdef "
    "preproc_else preproc_elif ERROR"
)
_WRAPPERS = set(_WRAPPER_TYPES.split())
_FUNCTIONS = {"arrow_function", "function_expression", "generator_function", "function_declarator"}
_NAME_FIELDS = ("name", "declarator", "left", "property")
_MAX_DEPTH = 40
_MAX_NAME = 200
_SMALL_BYTES = 64 * 1024
_MAX_SECONDS = 3.0

_SCRIPT_IMPORT = rb"\b(from|import|require)[ (]*['\"]"
_IMPORT_WORDS = {
    "python": rb"import\b",
    "javascript": _SCRIPT_IMPORT,
    "typescript": _SCRIPT_IMPORT,
    "tsx": _SCRIPT_IMPORT,
    "go": rb"import\b",
    "java": rb"import\b",
    "rust": rb"use |mod ",
    "c": rb"#[ \t]*include",
    "cpp": rb"#[ \t]*include",
}


@cache
def _parser(grammar: str) -> Parser:
    if grammar in ("typescript", "tsx"):
        return Parser(Language(getattr(importlib.import_module("tree_sitter_typescript"), f"language_{grammar}")()))
    return Parser(Language(importlib.import_module(f"tree_sitter_{grammar}").language()))


def parse_outline(text: str, grammar: str) -> Outline:
    source = text.encode(errors="replace")
    if (root := parse_tree(source, grammar)) is None:
        return Outline(broken=True)
    symbols = tuple(_symbols(root, "", 0))
    imports = [
        name
        for match in re.finditer(_IMPORT_WORDS[grammar], source)
        if (word := root.descendant_for_byte_range(match.start(), match.start() + 1)) and word.parent
        for name in _imported(word.parent, grammar)
    ]
    # Macros make most valid C look faulty to a parser that has no preprocessor.
    broken = root.has_error and not (grammar in ("c", "cpp") and symbols)
    return Outline(symbols, tuple(dict.fromkeys(imports)), broken)


def parse_tree(source: bytes, grammar: str) -> Node | None:
    """None if it takes too long: some text that is no program costs time in the square of its length."""
    if len(source) < _SMALL_BYTES:
        return _parser(grammar).parse(source).root_node
    deadline = time.thread_time() + _MAX_SECONDS
    root = (
        _parser(grammar).parse(lambda at, _: source[at : at + 1024] if time.thread_time() < deadline else b"").root_node
    )
    in_time = time.thread_time() < deadline
    deadline = math.inf  # the nodes read their text through the same function
    return root if in_time else None


def _text(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def _symbols(scope: Node, parent: str, depth: int) -> Iterator[Symbol]:
    attributes: list[int] = []
    for node in scope.named_children if depth < _MAX_DEPTH else ():
        if node.type == "attribute_item":  # Rust puts these beside the definition that they belong to
            attributes.append(node.start_point[0] + 1)
            continue
        if node.type in _WRAPPERS:
            yield from _symbols(node, parent, depth + 1)
        elif node.type == "impl_item" and (body := node.child_by_field_name("body")):
            yield from _symbols(body, _type_name(node.child_by_field_name("type")), depth + 1)
        elif node.type in _KINDS and (symbol := _symbol(node, scope, parent)):
            yield symbol._replace(line=attributes[0]) if attributes else symbol
            if symbol.kind != "function" and (body := node.child_by_field_name("body")):
                yield from _symbols(body, symbol.name, depth + 1)
        attributes.clear()


def _symbol(node: Node, scope: Node, parent: str) -> Symbol | None:
    kind, named = _KINDS[node.type], node
    if node.type.endswith("_specifier") and not node.child_by_field_name("body"):
        return None
    # C wraps a name in one declarator for each pointer, array and parameter list.
    while inner := _name_part(named):
        named = inner
        kind = "function" if kind == "value" and named.type in _FUNCTIONS else kind
        if named.type == "qualified_identifier":
            parent = _type_name(named.child_by_field_name("scope"))
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    if kind == "value" and value and (value.type in _FUNCTIONS or _text(value).startswith("require(")):
        if value.type not in _FUNCTIONS:
            return None
        kind = "function"
    if (kind == "value" and parent) or not named.type.endswith(("identifier", "_name")):
        return None
    if receiver := node.child_by_field_name("receiver"):
        parent = _type_name(receiver.named_children[0].child_by_field_name("type")) if receiver.named_children else ""
    first = scope if scope.type in ("decorated_definition", "template_declaration") else node
    last = node.end_point[0] + bool(node.end_point[1])
    name = _text(named)[:_MAX_NAME]
    return Symbol(name, parent, kind, first.start_point[0] + 1, last) if name else None


def _name_part(node: Node) -> Node | None:
    if node.type in ("reference_declarator", "parenthesized_declarator"):
        return next(iter(node.named_children), None)
    return next((part for field in _NAME_FIELDS if (part := node.child_by_field_name(field))), None)


def _type_name(node: Node | None) -> str:
    names = re.findall(r"\w+", re.split(r"[<\[]", _text(node))[0])
    return str(names[-1][:_MAX_NAME]) if names else ""


def _imported(node: Node, grammar: str) -> list[str]:
    """What `node` imports. It holds a word such as `import`, which may also be in a comment or a string."""
    if grammar == "python" and node.type in ("import_statement", "import_from_statement"):
        module = _text(node.child_by_field_name("module_name"))
        prefix = module if not module or module.endswith(".") else f"{module}."
        names = [_text(name.child_by_field_name("name") or name) for name in node.children_by_field_name("name")]
        return [prefix + name for name in names] or [module]
    if node.type == "import_declaration":
        pattern = r'"([^"\n]+)"' if grammar == "go" else r"([\w.*]+)\s*;"
        return re.findall(pattern, _text(node))
    if node.type == "use_declaration":
        return list(_rust_paths(node.child_by_field_name("argument"), "", 0))
    if node.type == "mod_item" and not node.child_by_field_name("body"):
        return [f"self::{_text(node.child_by_field_name('name'))}"]
    if node.type == "preproc_include":
        return [_text(node.child_by_field_name("path")).strip('"<>')]
    if grammar in ("javascript", "typescript", "tsx"):
        arguments = node.child_by_field_name("arguments") or node.next_named_sibling
        called = node.type in ("call_expression", "import") and arguments and arguments.named_children
        source = arguments.named_children[0] if called and arguments else node.child_by_field_name("source")
        return [_text(source).strip("'\"")] if source and source.type == "string" else []
    return []


def _rust_paths(node: Node | None, prefix: str, depth: int) -> Iterator[str]:
    if node is None or depth > _MAX_DEPTH:
        return
    if node.type == "scoped_use_list":
        path = _text(node.child_by_field_name("path"))
        yield from _rust_paths(node.child_by_field_name("list"), f"{prefix}{path}::", depth + 1)
    elif node.type == "use_list":
        for child in node.named_children:
            yield from _rust_paths(child, prefix, depth + 1)
    elif not node.type.endswith("comment"):
        yield prefix + _text(node.child_by_field_name("path") if node.type == "use_as_clause" else node)
