import json
from types import SimpleNamespace

import pytest
import yaml

from terret.base.errors import TerretError
from terret.experiments.evals.suite import load_eval
from terret.experiments.grading import GraderError
from tests.support.provider import Provider
from tests.support.user import write_files

SKILL = "---\nname: greeter\ndescription: Use to greet.\n---\nAlways greet with the word Ahoy.\n"
POINT = {"type": "object", "required": ["x"], "properties": {"x": {"type": "number"}}}


def load(folder, files=None, **suite):
    write_files(folder, {"suite.yaml": yaml.safe_dump(suite), **(files or {})})
    return load_eval(folder / "suite.yaml")


def verdict(folder, answer, *assertions, **test):
    grader = load(folder, prompts=["Go"], tests=[{"assert": list(assertions), **test}]).cases[0].assertions
    grade = grader.grade(SimpleNamespace(result=answer))
    return grader.passes(grade.checks), grade.score


@pytest.mark.parametrize(
    ("kind", "value", "good", "bad"),
    [
        ("equals", "Paris", "Paris\n", "Paris."),
        ("equals", {"a": [True]}, '{ "a": [true] }', '{"a": [1]}'),
        ("equals", 42, "42", "420"),
        ("contains", 0, "10", "one"),
        ("contains", "Rome", "to Rome", "to rome"),
        ("icontains", "ROME", "to rome", "to Oslo"),
        ("contains-any", ["a", "b"], "xb", "xB"),
        ("contains-all", "ab, cd", "cd ab", "ab"),
        ("contains-any", '"a, b", c', "xa, b", '"a'),
        ("icontains-any", ["A", "B"], "xb", "x"),
        ("icontains-all", ["A", "B"], "ba", "a"),
        ("starts-with", "Yes", "Yes, it is", "Oh Yes"),
        ("regex", r"(?<year>\d{4})(?<!0000)", "in 1999", "in 0000"),
        ("is-json", None, "[1]", "NaN"),
        ("is-json", POINT, '{"x": 1}', '{"x": "1"}'),
        ("contains-json", None, 'See {this} and\n```json\n{"a": "}"}\n```', "See [1] and {this}"),
        ("contains-json", POINT, '{"y": 1} or {"x": 2}', '{"y": {"x": 2}}'),
        ("levenshtein", "kitten", "a sitting", "an old sitting"),
    ],
)
def test_each_assertion_and_its_negation(tmp_path, kind, value, good, bad):
    for prefix, expected in (("", [True, False]), ("not-", [False, True])):
        assertion = {"type": prefix + kind, "value": value}
        assert [verdict(tmp_path, answer, assertion)[0] for answer in (good, bad)] == expected


def test_weights_and_thresholds(tmp_path):
    heavy, light = {"type": "contains", "value": "a", "weight": 3}, {"type": "contains", "value": "b"}
    assert verdict(tmp_path, "a", heavy, light) == (False, 75)
    assert verdict(tmp_path, "a", heavy, light, threshold=0.75) == (True, 75)
    assert verdict(tmp_path, "b", heavy, light, threshold=0.5) == (False, 25)
    assert verdict(tmp_path, "a", heavy, light | {"weight": 0}) == (True, 100)
    assert verdict(tmp_path, "b", {"type": "assert-set", "threshold": 0.25, "assert": [heavy, light]}) == (True, 100)
    near = {"type": "levenshtein", "value": "kitten"}
    assert [verdict(tmp_path, "sitting", near | {"threshold": most})[0] for most in (2, 3)] == [False, True]


def test_a_schema_is_never_fetched(tmp_path):
    write_files(tmp_path, {"any.json": "{}"})
    with pytest.raises(GraderError):
        verdict(tmp_path, "{}", {"type": "is-json", "value": {"$ref": (tmp_path / "any.json").as_uri()}})


def test_prompts_variables_defaults_and_references_multiply_out(tmp_path):
    suite = load(
        tmp_path,
        {
            "prompts.txt": "Say {{ word }} in {{language}}\n---\n{% if unset %}No{% endif %}{{ both | dump }}\n",
            "word.txt": "{{hello}}\r\n",
            "cases/a.jsonl": json.dumps({"description": "a", "vars": {"language": ["Dutch", "Irish"]}}) + "\n",
            "default.yaml": yaml.safe_dump(
                {
                    "vars": {"word": "file://word.txt", "language": "Latin", "both": "{{language}}!"},
                    "assert": [{"type": "contains", "value": "{{language}}"}],
                }
            ),
        },
        prompts=["file://prompts.txt"],
        providers=["openai:some-model"],
        defaultTest="file://default.yaml",
        tests=["file://cases/*.jsonl"],
    )
    assert [(case.prompt, case.assertions.members[0].label) for case in suite.cases] == [
        ("Say {{hello}} in Dutch", 'contains "Dutch"'),
        ('"Dutch!"', 'contains "Dutch"'),
        ("Say {{hello}} in Irish", 'contains "Irish"'),
        ('"Irish!"', 'contains "Irish"'),
    ]
    assert suite.warnings and not suite.project.files


@pytest.mark.parametrize(
    ("test", "code", "said"),
    [
        ({"assert": [{"type": "llm-rubric", "value": "Kind", "provider": "x"}]}, "unsupported-assertion", "llm-rubric"),
        ({"assert": [{"type": "not-python", "value": "True"}]}, "unsupported-assertion", "not-python"),
        ({"assert": [{"type": "assert-set", "assert": [{"type": "bleu"}]}]}, "unsupported-assertion", "bleu"),
        ({"assert": [{"type": "is-json", "transform": "output.trim()"}]}, "bad-suite", "transform"),
        ({"assert": [{"type": "equals", "value": "file://expect.js:run"}]}, "bad-suite", "is code"),
        ({"assert": [{"type": "equals", "value": "file://../outside"}]}, "outside-folder", "leaves"),
        ({"assert": [{"type": "equals", "value": "file://link"}]}, "outside-folder", "links out"),
        ({"assert": [{"type": "equals", "value": "x", "file": "/outside"}]}, "outside-folder", "leaves"),
        ({"assert": [{"type": "contains", "value": "{{typo}}"}]}, "bad-suite", "typo"),
        ({"assert": [{"type": "contains", "value": "{{ ''.__class__.__mro__ }}"}]}, "bad-suite", "unsafe"),
        ({"assert": [{"type": "contains", "value": ""}]}, "bad-suite", "not empty"),
        ({"assert": [{"type": "contains", "value": "x", "threshold": 1}]}, "bad-suite", "threshold"),
        ({"assert": [{"type": "regex", "value": "("}]}, "bad-suite", "regular expression"),
        ({"assert": [{"type": "is-json", "value": {"type": 3}}]}, "bad-suite", "JSON Schema"),
        ({"assert": [{"type": "is-json", "weight": 0}]}, "bad-suite", "never fail"),
        ({"assert": [{"type": "is-json"}], "fixture": "."}, "bad-manifest", "agent would see"),
        ("file://../*.yaml", "outside-folder", "leaves"),
        ("file://tests.csv", "bad-suite", "tests.csv"),
        ({}, "bad-suite", "never fail"),
    ],
)
def test_what_cannot_be_checked_is_refused(tmp_path, test, code, said):
    write_files(tmp_path, {"outside": "secret", "inside/keep": ""})
    (tmp_path / "inside/link").symlink_to("../outside")
    with pytest.raises(TerretError) as refusal:
        load(tmp_path / "inside", prompts=["Go"], tests=[test])
    assert (refusal.value.code, said in refusal.value.message) == (code, True), refusal.value.message


@pytest.mark.slow
def test_a_run_is_judged_by_what_it_did(user):
    holds = [
        {"type": "skill-used", "value": "greeter"},
        {"type": "equals", "value": "Done."},
        {"type": "files-changed", "value": "*.txt"},
        {"type": "only-files-changed", "value": ["out.txt"]},
        {"type": "equals", "file": "o*.txt", "value": "Ahoy Ann"},
        {"type": "command", "value": "grep -q Ann out.txt"},
        {"type": "cost", "threshold": 1},
    ]
    fails = [
        {"type": "not-skill-used", "value": "greeter"},
        {"type": "not-skill-used", "value": "misspelt"},
        {"type": "only-files-changed", "value": []},
        {"type": "not-contains", "file": "absent.txt", "value": "x"},
        {"type": "command", "value": "test -e suite.yaml"},
        {"type": "cost", "threshold": 0.0001},
    ]
    suite = {"skills": ["greeter"], "tests": [{"vars": {"prompt": "Greet"}, "fixture": "fix", "assert": holds + fails}]}
    root = user.repo({"suite.yaml": yaml.safe_dump(suite), "greeter/SKILL.md": SKILL, "fix/name": "Ann"})
    model = user.steps({"shell": 'cat .agents/skills/greeter/SKILL.md && echo "Ahoy $(cat name)" > out.txt'})

    evaluate = ("eval", "suite.yaml", "--model", "anthropic:claude-sonnet-4-5", "--out", "kept", "--max-cost", "2")
    with Provider(model) as provider:
        report = user.json(*evaluate, cwd=root, env=provider.env("anthropic"), code=1)

    assert (report["ok"], report["failed"], report["errors"]) == (False, 1, 0)
    assert [each["passed"] for each in report["tests"][0]["assertions"]] == [True] * len(holds) + [False] * len(fails)
    assert "+Ahoy Ann" in (root / "kept/001/patch.diff").read_text()
    assert user.git(root, "status", "--porcelain") == ""


@pytest.mark.slow
def test_an_outage_is_no_failure_and_the_suite_is_hidden(user):
    check = [{"type": "equals", "file": "seen", "value": "README.md\nseen"}]
    tests = [{"description": name, "vars": {"prompt": name}, "assert": check} for name in ("Look", "Outage")]
    root = user.repo({"suite.yaml": yaml.safe_dump({"tests": tests}), "README.md": ""})
    model = user.script(
        {"when": {"last": "Outage"}, "error": 401}, {"when": {"step": 0}, "shell": "ls > seen"}, {"say": "Done."}
    )

    lines = user.terret("eval", "suite.yaml", "--model", model, "--jobs", "2", cwd=root, code=1).stdout.splitlines()

    assert lines[:2] == ["passed Look", "error  Outage"]
    assert lines[-1] == "1 passed, 0 failed, 1 not graded for an infrastructure error."
