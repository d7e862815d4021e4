"""Writing sections as Markdown or XML, inside a context's template."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from terret.base.errors import TerretError
from terret.base.fences import fence
from terret.base.wording import counted
from terret.context.definitions import FACTS, TEMPLATE, Definition
from terret.context.sections import Item, Section

Format = Literal["markdown", "xml"]
Why = Literal["budget", "limit", "secret", "generated", "binary", "too-large", "unreadable", "unparsed"]

_MAX_TEMPLATE_OUTPUT = 4 * 1024 * 1024


@dataclass(frozen=True)
class Omission:
    what: str
    """A collector's name for its items, `lines` for the ends of items, or `files`."""
    reason: Why
    count: int


def render_item(item: Item, format: Format) -> str:
    more = [f"... {counted(item.cut, 'more line')}"] if item.cut and item.lines else []
    body = "\n".join([*item.lines, *more])
    if format == "xml":
        text = "\n<![CDATA[\n" + body.replace("]]>", "]]]]><![CDATA[>") + "\n]]>" if body else ""
        return f"<item>{_escape(item.summary)}{text}</item>\n"
    ticks = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", body))])
    return f"- {item.summary}\n" + (f"{ticks}\n{body}\n{ticks}\n" if body else "")


def render_section(section: Section, format: Format) -> str:
    items = "".join(render_item(item, format) for item in section.items)
    if format == "xml":
        return f'<section name="{section.collector}" title="{_escape(section.title)}">\n{items}</section>'
    return f"## {section.title}\n{items}"


def render(
    definition: Definition, sections: Sequence[Section], omitted: Sequence[Omission], query: str, format: Format
) -> str:
    shown = "\n".join(render_section(section, format) for section in sections if section.items).rstrip("\n")
    was_cut = any(omission.what != "files" for omission in omitted)
    facts = fence(shown, "facts from the repository") if shown else "Nothing was found." * (not was_cut)
    frame = _fill(definition, sections, query).strip()
    left_out = f"Left out: {_describe(omitted)}." if omitted else ""
    if format == "markdown":
        return "\n\n".join(filter(None, [frame.replace(FACTS, facts).strip(), left_out])) + "\n"
    parts = [_escape(frame).replace(FACTS, facts), left_out and f"<omitted>{left_out}</omitted>"]
    body = "\n".join(filter(None, parts))
    return f'<context name="{definition.name}" version="{definition.version}">\n{body}\n</context>\n'


def sections_json(sections: Sequence[Section]) -> dict[str, list[dict[str, Any]]]:
    return {section.collector: [item.as_json() for item in section.items] for section in sections}


def _describe(omitted: Sequence[Omission]) -> str:
    labels = {"budget": "over the budget", "limit": "over a limit"}
    groups: dict[str, list[str]] = {}
    for omission in omitted:
        if omission.what == "files":
            groups.setdefault("files", []).append(f"{omission.count:,} {omission.reason}")
        else:
            noun = "line" if omission.what == "lines" else f"{omission.what} item"
            groups.setdefault(labels[omission.reason], []).append(counted(omission.count, noun))
    return "; ".join(f"{label}: {', '.join(parts)}" for label, parts in groups.items())


def _escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").replace('"', "&quot;")


def _fill(definition: Definition, sections: Sequence[Section], query: str) -> str:
    """The template's text, with the place of the facts still marked. Most need no Jinja, which loads slowly."""
    if not re.search(r"\{[{%#]", definition.template.replace(FACTS, "")):
        return definition.template
    from jinja2 import StrictUndefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters["fence"] = fence
    del environment.filters["random"], environment.globals["lipsum"]
    values = {"facts": FACTS, "query": query, "data": sections_json(sections)}
    text = ""
    try:
        for piece in environment.from_string(definition.template).generate(values):
            if len(text := text + piece) > _MAX_TEMPLATE_OUTPUT:
                raise OverflowError("it writes more than 4 MB")
    except Exception as error:  # a template can raise anything that its expressions can
        line = f":{error.lineno}" if hasattr(error, "lineno") else ""
        raise TerretError(
            "bad-template",
            f"{definition.folder}/{TEMPLATE}{line} cannot be rendered: {error}",
            "Correct the template, then approve it again.",
        ) from None
    return text
