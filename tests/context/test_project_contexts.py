import re
import shutil
import sys

import pytest

from tests.support.user import PROJECT, write_files

FOLDER = "_agents/contexts/own"


def define(repo, output, **files):
    files = {"context.yaml": f"description: Ours.\noutput: {output}\n", **files}
    write_files(repo / FOLDER, {name.replace("_", "."): text for name, text in files.items()})


def test_built_in_collectors_need_no_approval(shop, bundle):
    define(shop, "[repo-map]\nlimits: {maxFiles: 1}")
    assert len(bundle(shop, "own")["files"]) == 1


def test_a_command_runs_only_while_it_is_approved_in_this_project(user, shop, bundle):
    define(shop, f"[{{collector: mine, command: sh {FOLDER}/run.sh}}]", run_sh='touch ran; echo "got $TERRET_QUERY"')
    assert bundle(shop, "own", code=1)["error"]["code"] == "approval-needed"
    assert "terret approve" in next(o["problem"] for o in bundle(shop, "--list") if o["name"] == "own")
    user.terret("approve", FOLDER, cwd=shop, code=2)
    assert not (shop / "ran").exists()

    assert "touch ran" in user.terret("approve", FOLDER, "--yes", cwd=shop).stderr
    assert "got $(touch x); y" in bundle(shop, "own", "--query", "$(touch x); y")["text"]
    bundle(shutil.copytree(shop, user.home / "other"), "own", code=1)
    user.terret("approve", f"{FOLDER}/context.yaml", "--revoke", cwd=shop)
    bundle(shop, "own", code=1)
    user.terret("approve", FOLDER, "--yes", cwd=shop)
    write_files(shop / FOLDER, {"run.sh": "echo changed"})
    bundle(shop, "own", code=1)


def test_a_template_needs_approval_and_obeys_the_budget(user, shop, bundle):
    define(shop, "[repo-map]", template_md="{% for f in data['repo-map'] %}[{{ f.path }}]{% endfor %}\n{{ facts }}" * 2)
    bundle(shop, "own", code=1)
    user.terret("approve", FOLDER, "--yes", cwd=shop)
    assert bundle(shop, "own")["text"].startswith("[shop/")
    small = bundle(shop, "own", "--budget", "220")
    assert small["files"]
    assert small["estimatedTokens"] <= 220


@pytest.mark.parametrize("template", ["{{ query.__class__.__mro__ }}", "{% if %}", "{{ 1 / 0 }}", "{% include 'x' %}"])
def test_a_faulty_template_is_an_error(user, shop, bundle, template):
    define(shop, "[repo-map]", template_md=template)
    user.terret("approve", FOLDER, "--yes", cwd=shop)
    assert bundle(shop, "own", code=2)["error"]["code"] == "bad-template"


@pytest.mark.parametrize(
    ("command", "problem"),
    [("echo oops >&2; exit 3", "exited with 3: oops"), ("sleep 60", "more than 2 seconds"), ("yes", "printed more")],
)
def test_a_faulty_command_is_reported(user, shop, bundle, command, problem):
    define(shop, f"[{{collector: mine, command: '{command}'}}]\nlimits: {{maxCommandSeconds: 2}}")
    user.terret("approve", FOLDER, "--yes", cwd=shop)
    assert problem in bundle(shop, "own", code=1)["error"]["message"]


@pytest.mark.parametrize(
    ("output", "problem"),
    [
        ("[", "not valid YAML"),
        ("[]", "must list"),
        ("[absent]", "needs a `command`"),
        ("[repo-map, repo-map]", "twice"),
        ("[repo-map]\nlimits: {maxFile: 1}", "unknown key 'maxFile'"),
        ("[repo-map]\nversion: yes", "whole number"),
    ],
)
def test_a_faulty_manifest_is_named_and_breaks_no_other_context(shop, bundle, output, problem):
    define(shop, output)
    (offer,) = (offer for offer in bundle(shop, "--list") if offer["problem"])
    assert problem in offer["problem"]
    assert f"{FOLDER}/context.yaml" in offer["problem"]


def test_a_project_cannot_replace_a_built_in_context_or_link_out(user, shop, bundle):
    define(shop, "[repo-map]")
    shutil.copytree(shop / FOLDER, shop / "_agents/contexts/repo-orientation")
    assert "Sells small things" in bundle(shop, "repo-orientation")["text"]
    (shop / FOLDER / "template.md").symlink_to(user.home / ".gitconfig")
    assert bundle(shop, "own", code=2)["error"]["code"] == "bad-context"


def test_the_documented_example_works(user, shop, bundle):
    blocks = dict(re.findall(r"```(yaml|jinja)\n(.*?)```", (PROJECT / "docs/context.md").read_text(), re.DOTALL))
    files = {"context.yaml": blocks["yaml"], "template.md": blocks["jinja"]}
    write_files(shop / "_agents/contexts/schema-change", files)
    write_files(shop, {"migrations/001_orders.sql": "create table orders ();"})
    user.terret("approve", "_agents/contexts/schema-change", "--yes", cwd=shop)
    assert "## Migrations\n- Output\n```\n001_orders.sql" in bundle(shop, "schema-change", "--query", "orders")["text"]


def test_a_script_that_imports_its_neighbour_stays_approved(user, shop, bundle):
    command = f"{sys.executable} {FOLDER}/run.py"
    define(shop, f"[{{collector: mine, command: {command}}}]", run_py="import part", part_py="print('walrus')")
    user.terret("approve", FOLDER, "--yes", cwd=shop)
    for _ in range(2):
        assert "walrus" in bundle(shop, "own", env={"PYTHONDONTWRITEBYTECODE": ""})["text"]


def test_revoking_covers_the_versions_that_were_approved_earlier(user, shop, bundle):
    define(shop, "[{collector: mine, command: echo one}]")
    user.terret("approve", f"{FOLDER}/context.yaml", "--yes", cwd=shop)
    define(shop, "[{collector: mine, command: echo two}]")
    user.terret("approve", FOLDER, "--revoke", cwd=shop)
    define(shop, "[{collector: mine, command: echo one}]")
    assert bundle(shop, "own", code=1)["error"]["code"] == "approval-needed"
