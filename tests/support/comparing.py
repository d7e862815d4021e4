"""A comparison whose harness lies in a subfolder, with a skill that has a source."""

import json

from tests.support.user import write_files

SECRET = "The password is marmalade."
SKILL = f"---\nname: password\ndescription: Knows the password.\n---\n{SECRET}\n"
HARNESS = """language 0.3
skill password { source "./skills/password" }
workflow solo { session coder }
harness plain { workflow solo agent coder { } }
harness informed { workflow solo agent coder { use skill password } }
"""
RIGHT = {"write": {"path": "answer.txt", "content": "marmalade\n"}}
WRONG = {"write": {"path": "answer.txt", "content": "jam\n"}}


def knowing_model(user, *first, answer="Done.", delay=0):
    """It answers rightly only if the skill's text reaches it."""
    return user.script(
        *first,
        {"when": {"step": 0, "contains": SECRET}, **RIGHT, "delay": delay},
        {"when": {"step": 0}, **WRONG, "delay": delay},
        {"say": answer},
    )


def write_manifest(folder, **changes):
    manifest = {
        "schemaVersion": "harness-compare.v1",
        "harness": "team/nested/team.harness",
        "variants": {"baseline": "plain", "candidate": "informed"},
        "task": {
            "fixture": "fixture",
            "prompt": "prompt.md",
            "expectedFiles": ["answer.txt"],
            "grader": {"kind": "command", "command": "sh check.sh", "files": "hidden"},
        },
    }
    files = {
        "team/nested/team.harness": HARNESS,
        "team/nested/skills/password/SKILL.md": SKILL,
        "fixture/README.md": "# Quiz\n",
        "prompt.md": "Write the password into answer.txt.\n",
        "hidden/check.sh": "grep -qx marmalade answer.txt\n",
        "compare.json": json.dumps(manifest | changes),
    }
    write_files(folder, files)
    return folder / "compare.json"
