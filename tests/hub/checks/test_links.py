"""Reading and rewriting Markdown links."""

import random

import pytest

from terret.hub.links import Target, link_to, resolve_link, rewrite_links
from terret.hub.markdown import parse_markdown
from terret.hub.outline import full_outline, plain_outline

TEXT = """---
see: "[no](no.md)"
---
> - [a `]`](<a b.md> "title") `[no](no.md)` [![i](i.png)](
>   c\\(1\\).md)

| x | y |
|---|---|
| `a | [t](t.md) <a href='h.md'>h</a> |

[ref]: r.md 'title'
"""


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_links_have_their_lines_and_exact_spans(end):
    text = TEXT.replace("\n", end)
    links = parse_markdown(text).links
    assert [(link.target, link.line) for link in links] == [
        ("a b.md", 4),
        ("i.png", 4),
        ("c(1).md", 5),
        ("t.md", 9),
        ("h.md", 9),
        ("r.md", 11),
    ]
    expected = text
    for written in ("a b.md", "i.png", "c\\(1\\).md", "t.md", "h.md", "r.md"):
        expected = expected.replace(written, "NEW")
    assert rewrite_links(text, lambda link: "NEW") == expected


def test_anchors_are_githubs():
    text = "# A & B\n# A & B\nC++ [ref](x) `a_b` _é_\n---\n# 🚀 Go!\n# a--b-1\n"
    assert parse_markdown(text).anchors == {"a--b", "a--b-1", "c-ref-a_b-é", "-go", "a--b-1-1"}


def test_resolving_and_writing_targets():
    assert resolve_link("a/b/c.md", "../d%20e.md?plain=1#f") == Target("a/d e.md", "f", 1)
    assert resolve_link("a/b/c.md", "/d.md") == Target("d.md", "", 0)
    assert resolve_link("c.md", "../d.md").path == "../d.md"
    assert resolve_link("c.md", "https://example.org") is None
    assert link_to("a/b/c.md", "d (1).md", "f") == "../../d%20%281%29.md#f"
    assert link_to("a/b/c/d.md", "e.md") == "/e.md"


def test_the_plain_outline_agrees_with_markdown_it():
    lines = ["", "", " ", "a", "  a", "    a", "- a", "* a", "  - a", "1. a", "2. a", "12 a", "# a", "## a ", "---"]
    lines += ["```", "```sh", " ```", "[a](b)", "[a]: b", "- [a]: b", "**a**", "`a`", "a | b", "-|-", "> a", "<p>"]
    lines += ["| a | b |", "|-|", "| a | b |\n|---|:-:|", "\n| a |\n|-|\n| `b` |\n", "| a \\| b |", "| `a|b` |"]
    choose = random.Random(0)
    texts = ["\n".join(choose.choices(lines, k=choose.randint(1, 6))) for _ in range(8000)]
    plain = {text: outline for text in texts if (outline := plain_outline(text)) is not None}
    assert len(plain) > 500
    assert sum("|-|" in text for text in plain) > 50
    assert [text for text, outline in plain.items() if outline != full_outline(text)] == []
