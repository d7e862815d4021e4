"""The compiler, against harnesses that are made up as data and then written out."""

import re

from hypothesis import given
from hypothesis import strategies as st

from terret.language import ir
from terret.language.compiler import compile_file
from terret.language.tokens import KEYWORDS, tokenize
from tests.properties.support import seeded

NAMES = st.text("abX_", min_size=1, max_size=2).flatmap(lambda a: st.sampled_from([a, f"{a}-1", f"on{a}", f"{a}use"]))
TEXTS = st.lists(st.sampled_from([*"aé😀 \n\t\\{}'", "//", "/*", "*/"]), max_size=5).map(lambda s: "x" + "".join(s))
GAPS = [" ", "\n", "\t", "\r\n", " \n\n", ' // a "comment {\n', ' /* } " \n */ ', "\u00a0"]


def names(least=0):
    return st.lists(NAMES, min_size=least, max_size=4, unique=True).map(sorted)


def some(draw, items):
    return tuple(item for item in items if draw(st.booleans()))


@st.composite
def harnesses(draw, connected=True):
    """A state machine. Unless it is `connected`, its routes are arbitrary."""
    skills = [ir.Skill(f"s.{name}", None, draw(TEXTS)) for name in draw(names())]
    tools = [ir.Tool(f"t.{name}", draw(TEXTS)) for name in draw(names())]
    tools.append(ir.Tool("workspace.read", "builtin:workspace.read@1"))
    roles = [
        ir.Role(name, tuple(draw(names(1))), some(draw, [skill.name for skill in skills]), some(draw, tools))
        for name in draw(names(1))
    ]
    order = draw(st.permutations(roles))
    targets = st.sampled_from([None, *(role.name for role in roles)])
    routes = {(role.name, outcome): draw(targets) for role in roles for outcome in role.outcomes}
    for role, following in zip(order, [*order[1:], None], strict=True):
        if connected or not following:
            routes[role.name, role.outcomes[0]] = following and following.name
    workflow = ir.Workflow("flow", "state-machine", order[0].name, tuple(ir.Route(*k, to) for k, to in routes.items()))
    used = tuple(skill for skill in skills if any(skill.name in role.skills for role in roles))
    return ir.Harness("team", workflow, tuple(roles), used)


def words_of(harness, choose):
    """The file as words, with all that has no fixed place in a random order."""

    def mixed(groups):
        groups = list(groups)
        choose.shuffle(groups)
        return [word for group in groups for word in group]

    def route(route):
        outcome = [route.role, ".", route.outcome]
        return ["on", *outcome, "->", route.to] if route.to else ["stop", "when", *outcome]

    def agent(role):
        needs = [["use", "skill", name] for name in role.skills] + [["require", "tool", t.name] for t in role.tools]
        return ["agent", role.name, "{", "outcomes", "{", *mixed([o] for o in role.outcomes), "}", *mixed(needs), "}"]

    flow = harness.workflow
    tools = dict.fromkeys(tool for role in harness.roles for tool in role.tools if tool.name not in ir.STANDARD_TOOLS)
    declarations = [
        *(["skill", skill.name, "{", "description", f'"{skill.description}"', "}"] for skill in harness.skills),
        *(["tool", tool.name, "{", "contract", f'"{tool.contract}"', "}"] for tool in tools),
        ["workflow", "flow", "{", "state-machine", "entry", flow.entry, *mixed(map(route, flow.routes)), "}"],
        ["harness", "team", "{", "workflow", "flow", *mixed(map(agent, harness.roles)), "}"],
    ]
    return ["language", "0.3", *mixed(declarations)]


def compiled(folder, words, choose):
    text = "".join(word + choose.choice(GAPS) for word in words)
    (folder / "a.harness").write_bytes(text.encode(choose.choice(["utf-8", "utf-8-sig", "utf-16"])))
    return compile_file(folder / "a.harness"), text.replace("\r\n", "\n")


RANDOM = st.randoms(use_true_random=True)  # seeded by Hypothesis


@seeded(40)
@given(harness=harnesses(), choose=RANDOM)
def test_a_harness_compiles_to_what_was_written_whatever_the_order_and_layout(tmp_path, harness, choose):
    compilation, _ = compiled(tmp_path, words_of(harness, choose), choose)
    assert compilation.diagnostics == ()
    assert compilation.bundle == ir.Bundle((harness,), ())


@seeded(40)
@given(harness=harnesses(connected=False), choose=RANDOM)
def test_exactly_the_agents_that_no_route_reaches_are_errors(tmp_path, harness, choose):
    reached = {harness.workflow.entry}
    for _ in harness.roles:
        reached |= {route.to for route in harness.workflow.routes if route.role in reached}
    compilation, text = compiled(tmp_path, words_of(harness, choose), choose)
    places = (text.split("\n")[error.line - 1][error.column - 1 :] for error in compilation.diagnostics)
    assert {re.match(r"[\w-]+", place)[0] for place in places} == {role.name for role in harness.roles} - reached
    assert (compilation.bundle is None) == bool(compilation.diagnostics)


@seeded(20)
@given(harness=harnesses(), choose=RANDOM)
def test_a_missing_keyword_or_symbol_is_always_an_error(tmp_path, harness, choose):
    words = words_of(harness, choose)
    for at in choose.sample([at for at, word in enumerate(words) if word in {*KEYWORDS, "{", "}", ".", "->"}], 8):
        compilation, text = compiled(tmp_path, words[:at] + words[at + 1 :], choose)
        assert compilation.bundle is None
        assert all(1 <= error.line <= text.count("\n") + 1 for error in compilation.diagnostics)


@seeded(100)
@given(st.text('ab1 \n\t"{}.->é😀#', max_size=40))
def test_tokens_lose_nothing_and_know_their_place(text):
    lines, tokens = text.split("\n"), tokenize(text)
    for token in tokens:
        assert "\n".join(lines[token.line - 1 :])[token.column - 1 :].startswith(token.text)
    assert "".join("".join(token.text for token in tokens).split()) == "".join(text.split())
