"""Taking titles, summaries and links out of Markdown, and putting a repository's words into it as plain text."""

import re

from terret.base.terminal import strip_escapes
from terret.hub.links import link_to, resolve_link
from terret.hub.markdown import parse_markdown

MAX_SUMMARY_CHARACTERS = 160


def plain(text: str) -> str:
    """One line with no live markup. A word that starts with `@` becomes code, or an agent would import it as a file."""
    words = strip_escapes(text).encode(errors="replace").decode().replace("`", "").split()
    return " ".join(f"`{word}`" if word.startswith("@") else _escaped(word) for word in words)


def link(file: str, label: str, path: str) -> str:
    return f"[{plain(label)}]({link_to(file, path or '.')})"


def root_link(path: str) -> str:
    """The target that leads to `path` from anywhere, as from a copy in a vendor's folder."""
    return f"/{link_to('page.md', path)}"


def linked_paths(file: str, markdown: str) -> list[str]:
    """The paths in the repository that a page links to, in order."""
    return [found.path for link in parse_markdown(markdown).links if (found := resolve_link(file, link.target))]


def first_sentence(text: str) -> str:
    """The first sentence of the first paragraph, or nothing if it is too long to serve as a summary."""
    paragraph = " ".join(text.strip().partition("\n\n")[0].split())
    sentence = re.split(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<=[.!?]) (?=[A-Z])", paragraph, maxsplit=1)[0]
    if len(sentence) > MAX_SUMMARY_CHARACTERS or not re.search(r"\w \w", sentence) or sentence.endswith(":"):
        return ""
    return sentence + "." * sentence[-1].isalnum()


def title_of(markdown: str) -> str:
    """The heading that opens a page, without its markup, or nothing."""
    document = parse_markdown(markdown)
    first = document.headings[0] if document.headings else None
    return _without_markup(first.source)[:80] if first and first.level == 1 else ""


def summary_of(markdown: str) -> str:
    """The first sentence of a page's opening prose, or nothing. Badges and rows of links are passed over."""
    document = parse_markdown(markdown)
    headings = {heading.line for heading in document.headings}
    end = document.headings[1].line if len(document.headings) > 1 else None
    for passage in document.passages:
        source = document.text[passage.start : passage.end].strip()
        if passage.line not in headings and (end is None or passage.line < end) and re.match(r"`|\*{0,2}\w", source):
            return first_sentence(_without_markup(source))
    return ""


def _escaped(word: str) -> str:
    return re.sub(r"[\\\[\]<*|]|(?<![^\W_])_|^#", r"\\\g<0>", word)


def _without_markup(source: str) -> str:
    text = re.sub(r"!\[[^\[\]]*\]\([^()]*\)|<[^<>]*>|\*\*|`", "", source[:2000])
    text = re.sub(r"\[([^\[\]]*)\](?:\([^()]*\)|\[[^\[\]]*\])", r"\1", text)
    return " ".join(re.sub(r"\\([^\w\s]|_)", r"\1", text).split())
