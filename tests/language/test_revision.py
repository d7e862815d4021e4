import dataclasses
import re

import pytest

from terret import resolve_harness
from terret.base.errors import RunError
from terret.language.ir import McpServer, Role, Route, Tool, Workflow
from tests.support.user import write_files

TEXT = """language 0.3
skill tidy { source "./tidy" }
skill brief { description "Be
brief." }
mcp docs { transport http url env.DOCS }
workflow loop { state-machine entry dev on dev.done -> qa on qa.bad -> dev stop when qa.good }
harness team {
  workflow loop
  agent qa { outcomes { good bad } require tool workspace.read connect mcp docs }
  agent dev { outcomes { done } use skill tidy use skill brief }
}
runtime local { adapter "builtin" }
deployment main { harness team runtime local }
"""
SECOND_HARNESS = "workflow one { session a } harness solo { workflow one agent a { } }"
SECOND_DEPLOYMENT = 'runtime other { adapter "claude" } deployment alt { harness team runtime other }'
UNDEPLOYED = TEXT[: TEXT.index("deployment")]


@pytest.fixture
def resolve(tmp_path_factory):
    def in_a_new_checkout(text=TEXT, skill="Be\ntidy.\n", **options):
        root = tmp_path_factory.mktemp("checkout")
        write_files(root, {"a.harness": text, "tidy/SKILL.md": skill})
        return resolve_harness(root / "a.harness", source_root=root, **options)

    return in_a_new_checkout


def test_a_revision_holds_what_a_run_needs(resolve):
    revision = resolve()
    assert re.fullmatch("sha256:[0-9a-f]{64}", revision.id)
    assert (revision.harness, revision.deployment, revision.adapter) == ("team", "main", "builtin")
    routes = (Route("dev", "done", "qa"), Route("qa", "bad", "dev"), Route("qa", "good", None))
    assert revision.workflow == Workflow("loop", "state-machine", "dev", routes)
    read, docs = Tool("workspace.read", "builtin:workspace.read@1"), McpServer("docs", "http", url_variable="DOCS")
    assert revision.roles == (
        Role("dev", ("done",), ("brief", "tidy")),
        Role("qa", ("bad", "good"), (), (read,), (docs,)),
    )
    assert [lock.skill for lock in revision.source_locks] == ["tidy"]
    with pytest.raises(dataclasses.FrozenInstanceError):
        revision.id = "other"


def swap_lines(text, first, second):
    lines = text.split("\n")
    lines[first], lines[second] = lines[second], lines[first]
    return "\n".join(lines)


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(TEXT.replace(" {", "\t/* a */{ // b\n"), id="space and comments"),
        pytest.param("\ufeff" + TEXT.replace("\n", "\r\n"), id="BOM and CRLF"),
        pytest.param(TEXT.encode("utf-16"), id="UTF-16"),
        pytest.param(swap_lines(TEXT, 1, 12), id="declaration order"),
        pytest.param(swap_lines(TEXT, 8, 9), id="agent order"),
        pytest.param(TEXT.replace("tidy use skill brief", "brief use skill tidy"), id="requirement order"),
        pytest.param(TEXT.replace("good bad", "bad good"), id="outcome order"),
        pytest.param(
            TEXT.replace("on qa.bad -> dev stop when qa.good", "stop when qa.good on qa.bad -> dev"), id="routes"
        ),
        pytest.param(TEXT.replace("./tidy", "tidy/"), id="path spelling"),
        pytest.param(TEXT + 'skill unused { source "nowhere" }' + SECOND_HARNESS, id="unused declarations"),
    ],
)
def test_the_id_ignores_form_and_place(resolve, text):
    assert resolve(text, skill="Be\r\ntidy.\r\n").id == resolve().id


def test_the_id_follows_meaning(resolve):
    edits = [
        ("brief.", "short."),
        ("DOCS", "WIKI"),
        ("builtin", "claude"),
        (".read", ".edit"),
        ("entry dev", "entry qa"),
    ]
    revisions = [resolve(), resolve(skill="Be messy."), *(resolve(TEXT.replace(old, new)) for old, new in edits)]
    assert len({revision.id for revision in revisions}) == len(revisions)


@pytest.mark.parametrize(
    ("text", "options", "selected"),
    [
        (UNDEPLOYED, {}, ("team", None)),
        (TEXT + SECOND_DEPLOYMENT, {"deployment": "alt"}, ("team", "claude")),
        (TEXT + SECOND_HARNESS, {"harness": "team"}, ("team", "builtin")),
        (TEXT + SECOND_HARNESS, {"harness": "solo"}, ("solo", None)),
    ],
    ids=["undeployed", "by deployment", "by harness", "by undeployed harness"],
)
def test_selection(resolve, text, options, selected):
    revision = resolve(text, **options)
    assert (revision.harness, revision.adapter) == selected


@pytest.mark.parametrize(
    ("words", "text", "options"),
    [
        ("several deployments: alt, main", TEXT + SECOND_DEPLOYMENT, {}),
        ("several harnesses: solo, team", UNDEPLOYED + SECOND_HARNESS, {}),
        ("Did you mean `main`? Choose from: main", TEXT, {"deployment": "mian"}),
        ("no harness `x`. Choose from: team", TEXT, {"harness": "x"}),
        ("no deployment `main`", TEXT + SECOND_HARNESS, {"harness": "solo", "deployment": "main"}),
        ("declares no harness", "language 0.3", {}),
        ("a.harness:8:12: error: There is no workflow", TEXT.replace("loop\n", "lop\n"), {}),
        ("not UTF-8", b"\xff", {}),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_failure_is_of_category_harness(resolve, words, text, options):
    with pytest.raises(RunError) as caught:
        resolve(text, **options)
    assert caught.value.category == "harness"
    assert words in f"{caught.value.message} {caught.value.next}"
