"""The pieces of a test file: its tests, and the helpers that they may use."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from tree_sitter import Node

from terret.reviews.falsify.outcomes import Family, join_names


@dataclass(frozen=True, eq=False)
class Unit:
    kind: Literal["test", "helper", "setup"]
    """A helper serves the tests that name it. Setup serves all the tests below its path."""
    family: Family
    file: str
    path: tuple[str, ...]
    """A test's classes or suites and its own name. For the others, those in which they stand."""
    nodes: Sequence[Node]
    cut: Sequence[Node] = ()
    """What is no part of it: a test's name, and the tests that it holds."""
    names: frozenset[str] = frozenset()
    """What a helper defines."""
    patterns: tuple[str, ...] = ()
    """What a runner may call each part of the path, where that is only known as the test runs."""
    around: "Unit | None" = None
    """The loop or function that declares a test."""

    @property
    def name(self) -> str:
        return join_names(self.family, self.path)

    @property
    def line(self) -> int:
        return self.nodes[0].start_point[0] + 1

    def holds(self, line: int | None) -> bool:
        return line is not None and self.line <= line <= self.nodes[-1].end_point[0] + 1

    @cached_property
    def text(self) -> bytes:
        start = self.nodes[0].start_byte
        whole = b"".join((node.text or b"") for node in self.nodes)
        start += self.nodes[-1].end_byte - start - len(whole)  # what is cut lies in the last node
        for node in sorted(self.cut, key=lambda node: -node.start_byte):
            whole = whole[: node.start_byte - start] + whole[node.end_byte - start :]
        return whole

    @cached_property
    def words(self) -> frozenset[str]:
        own = frozenset(re.findall(r"[\w$]+", self.text.decode(errors="replace")))
        return own | self.around.words if self.around else own

    @cached_property
    def tokens(self) -> tuple[bytes, ...]:
        """Its meaning: the same after a formatter has run, or a comment has changed."""
        return tuple(_tokens(self.nodes, {node.id for node in self.cut}))


def text_of(node: Node | None) -> str:
    return node.text.decode(errors="replace") if node and node.text else ""


def is_remark(node: Node) -> bool:
    """A comment or a docstring."""
    if node.type == "expression_statement":
        return [child.type for child in node.named_children] == ["string"]
    return node.type.endswith("comment")


def _tokens(nodes: Sequence[Node], cut: set[int]) -> Iterator[bytes]:
    stack: list[Node | bytes] = [*reversed(nodes)]
    while stack:
        node = stack.pop()
        if isinstance(node, bytes):
            yield node
        elif node.id in cut or is_remark(node) or node.type == ";":
            continue
        elif "string" in node.type and node.type != "concatenated_string":
            yield (node.text or b"").replace(b"'", b'"')
        elif children := node.children:
            if len(children) > 2 and children[-2].type == "," and (len(children) > 4 or "tuple" not in node.type):
                children = [*children[:-2], children[-1]]
            if node.type == "block":  # in Python only the indentation shows where it ends
                stack.append(b"")
            stack += reversed(children)
        else:
            yield node.text or b""
