"""The grammar of the language. After a syntax error, parsing goes on at the next declaration."""

from collections.abc import Callable
from itertools import pairwise

from terret.language import syntax
from terret.language.cursor import Cursor, UnexpectedTokenError
from terret.language.diagnostics import MAX_DIAGNOSTICS, Diagnostic, error
from terret.language.ir import LANGUAGE_VERSION
from terret.language.tokens import Token, tokenize

# For each body, the keywords that have a fixed place in it, and what to say when one stands elsewhere.
_ORDER = {
    "skill": (("source", "description"), "A skill has one `source`, then one `description`."),
    "tool": (("contract", "description"), "A tool has one `contract`, then one `description`."),
    "mcp": (("transport", "url", "command"), "An MCP server has one `transport`, then one `url`, then one `command`."),
    "workflow": (
        ("session", "program", "state-machine", "entry"),
        "A workflow has one form; `state-machine` is followed by one `entry`, then by the routes.",
    ),
    "agent": (("outcomes",), "An agent has one `outcomes` list, before all else."),
}
_KIND_OF_VERB = {verb: kind for kind, verb in syntax.VERBS.items()}


def parse(text: str) -> tuple[syntax.Document, list[Diagnostic]]:
    """The declarations that parse, and an error for each that does not."""
    tokens = tokenize(text)
    if len(tokens) > 1 and tokens[-2].kind == "unclosed":
        return syntax.Document(()), [_unclosed(tokens)]
    cursor = Cursor(tokens)
    _header(cursor)
    declarations: list[syntax.Declaration] = []
    unparsed: set[str] = set()
    while cursor.peek().kind != "end" and len(cursor.diagnostics) < MAX_DIAGNOSTICS:
        start = cursor.index
        try:
            keyword = cursor.expect(*_DECLARATIONS)
            declarations.append(_DECLARATIONS[keyword.text](cursor, keyword))
        except UnexpectedTokenError as failure:
            cursor.diagnostics.append(failure.diagnostic)
            _skip_to_declaration(cursor)
            unparsed |= _names(tokens[start : cursor.index])
    unparsed |= _names(tokens[cursor.index :])
    return syntax.Document(tuple(declarations), frozenset(unparsed)), cursor.diagnostics


def _unclosed(tokens: list[Token]) -> Diagnostic:
    if tokens[-2].text.startswith("/*"):
        return error(tokens[-2], "This comment is never closed. End it with `*/`.")
    culprit = next((token for token, following in pairwise(tokens) if _is_inside_out(token, following)), tokens[-2])
    return error(culprit, 'This string is never closed. End it with `"`; strings have no escapes.')


def _is_inside_out(token: Token, following: Token) -> bool:
    """A string with no closing quote runs on to a later line, and ends where the next string's text starts."""
    *first_lines, last_line = token.text.split("\n")
    touches = (following.line, following.column) == (token.line + len(first_lines), len(last_line) + 1)
    return token.kind == "string" and bool(first_lines) and touches and following.text != "}"


def _header(cursor: Cursor) -> None:
    try:
        if not cursor.accept("language"):
            hint = f" A harness file starts with `language {LANGUAGE_VERSION}`."
            raise cursor.unexpected(hint=hint if cursor.peek().kind != "stray" else "")
        version = cursor.take("number", f"the version `{LANGUAGE_VERSION}`")
        if version.text != LANGUAGE_VERSION:
            message = f"Terret reads language {LANGUAGE_VERSION}, not {version.text}."
            cursor.diagnostics.append(error(version, message))
    except UnexpectedTokenError as failure:
        cursor.diagnostics.append(failure.diagnostic)
        _skip_to_declaration(cursor)


def _at_declaration(cursor: Cursor) -> bool:
    """Whether `KEYWORD NAME {` comes next. The brace tells a declaration from a reference to one."""
    if cursor.peek().text not in _DECLARATIONS or cursor.peek(1).kind != "word":
        return False
    ahead = 2
    while cursor.peek(ahead).text == "." and cursor.peek(ahead + 1).kind == "word":
        ahead += 2
    return cursor.peek(ahead).text == "{"


def _skip_to_declaration(cursor: Cursor) -> None:
    while cursor.peek().kind != "end" and not _at_declaration(cursor):
        cursor.advance()


def _names(tokens: list[Token]) -> set[str]:
    """Every name among `tokens`, with dotted ones joined."""
    words = " ".join(token.text for token in tokens if token.kind != "string")
    return set(words.replace(" . ", ".").split())


def _open(cursor: Cursor, *, dotted: bool = False) -> Token:
    name = cursor.dotted_name() if dotted else cursor.name()
    if cursor.peek().text == ".":
        raise cursor.unexpected("`{`", hint=" Only skills, tools and MCP servers have dotted names.")
    cursor.expect("{")
    return name


def _close(cursor: Cursor, keyword: Token, name: Token) -> None:
    if cursor.accept("}"):
        return
    found = cursor.peek()
    if found.kind == "end" or _at_declaration(cursor) or found.text == keyword.text:
        raise cursor.unexpected(hint=f" `{keyword.text} {name.text}` on line {keyword.line} is not closed.")
    ordered, rule = _ORDER.get(keyword.text, ((), ""))
    raise cursor.unexpected(hint=f" {rule}" if found.text in ordered else "")


def _optional_string(cursor: Cursor, key: str) -> Token | None:
    return cursor.string() if cursor.accept(key) else None


def _skill(cursor: Cursor, keyword: Token) -> syntax.Skill:
    name = _open(cursor, dotted=True)
    source = _optional_string(cursor, "source")
    description = _optional_string(cursor, "description")
    _close(cursor, keyword, name)
    return syntax.Skill(keyword, name, source, description)


def _tool(cursor: Cursor, keyword: Token) -> syntax.Tool:
    name = _open(cursor, dotted=True)
    cursor.expect("contract")
    contract = cursor.string()
    description = _optional_string(cursor, "description")
    _close(cursor, keyword, name)
    return syntax.Tool(keyword, name, contract, description)


def _mcp(cursor: Cursor, keyword: Token) -> syntax.Mcp:
    name = _open(cursor, dotted=True)
    cursor.expect("transport")
    transport = cursor.expect("stdio", "http", "sse")
    url = _url(cursor) if cursor.accept("url") else None
    command = _optional_string(cursor, "command")
    _close(cursor, keyword, name)
    return syntax.Mcp(keyword, name, transport, url, command)


def _url(cursor: Cursor) -> Token:
    if not cursor.accept("env"):
        return cursor.string()
    cursor.expect(".")
    return cursor.name()


def _workflow(cursor: Cursor, keyword: Token) -> syntax.Workflow:
    name = _open(cursor)
    session = cursor.name() if (session_form := cursor.accept("session")) else None
    program = (cursor.name(), cursor.string()) if (program_form := cursor.accept("program")) else None
    forms = tuple(form for form in (session_form, program_form, cursor.accept("state-machine")) if form)
    entry = cursor.name() if cursor.accept("entry") else None
    routes = []
    while route := cursor.accept("on", "stop"):
        routes.append(_route(cursor, route))
    _close(cursor, keyword, name)
    return syntax.Workflow(keyword, name, forms, session, program, entry, tuple(routes))


def _route(cursor: Cursor, keyword: Token) -> syntax.Route:
    if keyword.text == "stop":
        cursor.expect("when")
    agent = cursor.name()
    cursor.expect(".")
    outcome = cursor.name()
    if keyword.text == "stop":
        return syntax.Route(keyword, agent, outcome, None)
    cursor.expect("->")
    return syntax.Route(keyword, agent, outcome, cursor.name())


def _harness(cursor: Cursor, keyword: Token) -> syntax.Harness:
    name = _open(cursor)
    cursor.expect("workflow")
    workflow = cursor.name()
    agents = []
    while agent := cursor.accept("agent"):
        agents.append(_agent(cursor, agent))
    _close(cursor, keyword, name)
    return syntax.Harness(keyword, name, workflow, tuple(agents))


def _agent(cursor: Cursor, keyword: Token) -> syntax.Agent:
    name = _open(cursor)
    outcomes = []
    if cursor.accept("outcomes"):
        cursor.expect("{")
        while not cursor.accept("}"):
            outcomes.append(cursor.name())
    requirements = []
    while verb := cursor.accept(*_KIND_OF_VERB):
        if (kind := cursor.peek().text) in syntax.VERBS and syntax.VERBS[kind] != verb.text:
            raise cursor.unexpected(f"`{_KIND_OF_VERB[verb.text]}`", hint=f" Write `{syntax.VERBS[kind]} {kind}`.")
        cursor.expect(_KIND_OF_VERB[verb.text])
        requirements.append(syntax.Requirement(kind, cursor.dotted_name()))
    _close(cursor, keyword, name)
    return syntax.Agent(keyword, name, tuple(outcomes), tuple(requirements))


def _runtime(cursor: Cursor, keyword: Token) -> syntax.Runtime:
    name = _open(cursor)
    cursor.expect("adapter")
    adapter = cursor.string()
    _close(cursor, keyword, name)
    return syntax.Runtime(keyword, name, adapter)


def _deployment(cursor: Cursor, keyword: Token) -> syntax.Deployment:
    name = _open(cursor)
    cursor.expect("harness")
    harness = cursor.name()
    cursor.expect("runtime")
    runtime = cursor.name()
    _close(cursor, keyword, name)
    return syntax.Deployment(keyword, name, harness, runtime)


_DECLARATIONS: dict[str, Callable[[Cursor, Token], syntax.Declaration]] = {
    "skill": _skill,
    "tool": _tool,
    "mcp": _mcp,
    "workflow": _workflow,
    "harness": _harness,
    "runtime": _runtime,
    "deployment": _deployment,
}
