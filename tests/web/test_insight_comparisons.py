import json
import os
from urllib.parse import quote

import pytest

from tests.support.comparing import knowing_model, write_manifest
from tests.support.user import write_files
from tests.web.insight_data import PATCH, graded_comparison


def test_each_folder_gets_a_row_and_nothing_outside_is_read(user, start_studio):
    repo, evidence, outside = user.repo(), user.folder / "evidence", user.folder / "outside"
    verdict = graded_comparison(user, repo, evidence / "good", [(0, 100), (100, 100), (0, 0)])
    text = json.dumps(verdict)
    unreadable = {
        "cut": (text[:200], "damaged-store"),
        "deep": ("[" * 100_000, "damaged-store"),
        "binary": (b"\xff\x00\x81", "bad-encoding"),
        "foreign": ('{"status": "accept"}', "damaged-store"),
        "newer": (json.dumps(verdict | {"schemaVersion": "terret.verdict.v2"}), "newer-format"),
        "mistyped": (json.dumps(verdict | {"interval": "wide"}), "damaged-store"),
        "endless": (json.dumps(verdict | {"effect": float("nan")}), "damaged-store"),
    }
    write_files(evidence, {f"{name}/verdict.json": content for name, (content, _) in unreadable.items()})
    odd = json.dumps(verdict | {"reason": "\udcff"})
    write_files(evidence, {"killed/design.json": "{}", "killed/.lock": "", "2030/été #1/verdict.json": odd})
    write_files(evidence, {"linked-file/notes.txt": "", "pipe/notes.txt": "", "other/design.json": "{}"})
    write_files(outside, {"verdict.json": text, "patch.diff": "private"})
    (evidence / "linked-folder").symlink_to(outside)
    (evidence / "linked-file/verdict.json").symlink_to(outside / "verdict.json")
    os.mkfifo(evidence / "pipe/verdict.json")
    studio = start_studio("--evidence", evidence, cwd=repo)

    rows = {row["name"]: row for row in studio.get("/comparisons")["comparisons"]}
    assert {name: row["problem"] and row["problem"]["code"] for name, row in rows.items()} == {
        **{name: code for name, (_, code) in unreadable.items()},
        "good": None,
        "2030/été #1": None,
        "killed": "no-verdict",
        "linked-file": "unreadable-file",
        "pipe": "unreadable-file",
    }
    for row in rows.values():
        assert studio.get(f"/comparisons/{row['id']}")["problem"] == row["problem"]
    assert [row["name"] for row in studio.get("/comparisons?offset=2&limit=3")["comparisons"]] == list(rows)[2:5]
    shown = studio.get("/comparisons/good")
    assert shown["verdict"] == verdict and f"About {verdict['morePairs']} more pairs" in shown["advice"]

    trial = studio.get("/comparisons/good/trials/2/candidate")
    assert (trial["receipt"], trial["patch"], trial["problems"]) == ({"id": "candidate-2"}, PATCH, [])
    (evidence / "good/trials/001-baseline/patch.diff").write_bytes(b"\xff" * (2**20 + 1))
    assert studio.get("/comparisons/good/trials/1/baseline")["patchTruncated"]
    (evidence / "good/trials/004-baseline").symlink_to(outside)
    linked = studio.get("/comparisons/good/trials/4/baseline")
    assert linked["patch"] is None and "link" in linked["problems"][0]
    for name in ("..", "../outside", str(outside), "linked-folder", "\0", "x" * 300):
        studio.get(f"/comparisons/{quote(name, safe='')}", status=404)
    for place in ("9/baseline", "1/other", "%2E%2E/baseline", "%00/baseline", "1/%00"):
        studio.get(f"/comparisons/good/trials/{place}", status=404)


@pytest.mark.slow
def test_a_real_comparison_is_found_where_it_was_written(user, start_studio):
    repo = user.repo()
    studio = start_studio(cwd=repo)
    assert studio.get("/comparisons")["comparisons"] == []
    verdict = user.json("compare", write_manifest(repo), "--model", knowing_model(user), "--pairs", 1, cwd=repo)
    (row,) = studio.get("/comparisons")["comparisons"]
    assert row["verdict"].items() <= verdict.items()
    trial = studio.get(f"/comparisons/{row['id']}/trials/1/candidate")
    assert "+marmalade" in trial["patch"] and trial["receipt"]["phase"] == "Succeeded"

    moved = (repo / "comparisons").rename(user.folder / "moved")
    (repo / "comparisons").symlink_to(moved)
    assert "--evidence" in studio.get("/comparisons", status=400)["error"]["next"]
    assert (
        start_studio("--evidence", moved / row["id"], cwd=repo).get(f"/comparisons/{row['id']}")["verdict"] == verdict
    )
