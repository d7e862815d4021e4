"""Telling from the words whether a name is meant to exist. The cues are English; elsewhere none is found."""

import re

from terret.hub.checks.pages import Page

_PLACEHOLDER = re.compile(
    r"[<>{}$*\u2026\[\]|]|\.\.\.|YYYY|NNN|[a-z][XN](?:/|$)|[Xx]{3}|%s|(?:^|/):\w|^~"
    r"|(?i:(?:^|/)(?:path|paths)[/_-]to\b)"
    r"|(?i:(?<![a-z])(?:foo|bar|baz|qux|xyz|foobar|(?:kebab|snake|camel|pascal)[-_]?case)(?![a-z]))"
    r"|(?:^|[/_-])(?:[Mm]y|[Yy]our|[Ss]ome)(?:[-_A-Z]|(?:app|file|module|package|project|test|script)\b)"
    r"|(?:^|/)(?:\w+[-_])name(?:[./]|$)|(?:^|/)(?:file|filename|name|path|example|X|Y|N)\.\w+$"
)
_BARE_PLACEHOLDER = re.compile(
    r"[A-Z_]{1,}_[A-Z_]+|(?i:(?:[\w-]+[-_])?(?:url|uri|link|path|href|file|target|script|name|command|task|todo|tbd|x))"
)
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)(?<!\bex)[.!?]\s|\|")
_CODE = re.compile(r"`[^`]*`")
_REACH = 300
# These are slow to compile and needed only for a name that is missing, so `re` compiles them on first use.
_EXAMPLE = (
    r"(?i)\b(?:e\.g\b|eg\b|for (?:example|instance)|(?:examples?|good|bad|wrong|before|after)[*_]*:"
    r"|such as|like\b|named\b|imagine|suppose|hypothetical|\w+[-_]?case[*_]* \()|[\u274c\u2705]"
)
_ABSENT_BEFORE = (
    r"(?i)\b(?:(?:no|not|without|instead of|rather than|formerly|previously|old|former|legacy|removed|deleted"
    r"|optional|new)(?: (?:a|an|the|in|at|under|from|separate|top-level))?"
    r"|(?:never|not|n't|avoid) (?:\w+ )?(?:use|using|run|add|put|commit|place)\b[^,;]*"
    r"|(?:creat|generat|produc|emit|scaffold|sav|download|renam|replac)(?:e|es|ed|ing|s)?\b[^;]{0,50}"
    r"|branch(?:es)?\b[^,;]{0,30}|(?:writes?|written|outputs?)\b[^,;]{0,40}"
    r"|add (?:a|an|new)\b[^,;]{0,40}|moved from|used to\b.*|if (?:the|there is))[\s*_:(]*$"
)
_ABSENT_AFTER = (
    r"(?i)[^,;]{0,40}?(?:\b(?:is|are|was|were|been|be|gets?) (?:\w+ )?(?:removed|deleted|renamed|gone"
    r"|created|generated|written)\b|no longer|\bwould be\b|(?:not|n't) (?:yet )?exist"
    r"|if (?:it |one )?(?:exists|present|any)|when present|git-?ignored"
    r"|\((?:optional|new|planned|generated)|not (?:committed|tracked|checked in)"
    r"|in (?:that|their|another|the other) repo)"
)


def is_placeholder(name: str) -> bool:
    """Whether a path, a target or a script stands for one that the reader fills in."""
    return bool(_PLACEHOLDER.search(name) or _BARE_PLACEHOLDER.fullmatch(name))


def words_before(page: Page, start: int) -> str:
    """The sentence or table cell up to `start`, with each code span as `_`."""
    passage = page.passage_at(start)
    text = page.markdown.text[max(passage.start, start - _REACH) : start] if passage else ""
    return " ".join(_SENTENCE_END.split(_CODE.sub("_", text))[-1].split())


def is_example(page: Page, start: int) -> bool:
    """Whether the sentence brings in an example, or `start` is within a quotation."""
    passage = page.passage_at(start)
    text = _CODE.sub("_", page.markdown.text[max(passage.start, start - 5 * _REACH) : start]) if passage else ""
    is_quoted = text.count("\u201c") > text.count("\u201d") or bool(re.search(r'(?:^|[\s(])"[^\s"][^"]*$', text))
    return is_quoted or bool(re.search(_EXAMPLE, words_before(page, start)))


def is_under_example_heading(page: Page, line: int) -> bool:
    title = next((heading.source for heading in reversed(page.markdown.headings) if heading.line <= line), "")
    return bool(re.search(r"(?i)\b(?:example|sample|template|syntax)s?\b", title))


def may_be_absent(page: Page, start: int, end: int) -> bool:
    """Whether the sentence says that what it names is gone, forbidden, optional or still to be made."""
    passage = page.passage_at(start)
    after = _SENTENCE_END.split(page.markdown.text[end : min(passage.end, end + _REACH)])[0] if passage else ""
    before, after = words_before(page, start), " ".join(after.split())
    is_condition = before.lower().split()[-1:] in (["if"], ["when"]) and after.startswith(("exists", "is present"))
    return bool(is_condition or re.search(_ABSENT_BEFORE, before) or re.match(_ABSENT_AFTER, after))
