"""`kill -9` and a full disk, at random writes of the real commands.

TERRET_TEST_FAULTS=N tries N times as many points, as far as there are any.
"""

import collections
import itertools
import os
import random
import signal

import pytest

from tests.faults.scenes import Apply, Run, Skills, Sync, Tasks

pytestmark = pytest.mark.slow

_TIMES = int(os.environ.get("TERRET_TEST_FAULTS", 1))
# How to set the scene, how many kills, and how many times each disk fills.
SCENES = {
    "task-add": ((Tasks, "add"), 18, 4),
    "task-claim": ((Tasks, "claim"), 3, 2),
    "task-done": ((Tasks, "done"), 5, 2),
    "task-import": ((Tasks, "import"), 6, 2),
    "task-sync": ((Tasks, "sync"), 6, 3),
    "skill-update": ((Skills, "update"), 12, 3),
    "skill-trust": ((Skills, "trust"), 24, 5),
    "skill-remove": ((Skills, "remove"), 14, 3),
    "sync-first": ((Sync, "first"), 20, 4),
    "sync-again": ((Sync, "again"), 20, 4),
    "sync-clear": ((Sync, "clear"), 10, 2),
    "run": ((Run,), 22, 4),
    "apply": ((Apply,), 40, 8),
}
assert sum(kills for _, kills, _ in SCENES.values()) == 200


def points(writes, chance):
    """In a random order that takes each place in the code once, before it takes any again."""
    sites = collections.defaultdict(list)
    for site, count, _ in writes:
        sites[site].append([site, count])
    rows = [chance.sample(row, len(row)) for row in chance.sample(list(sites.values()), len(sites))]
    return [point for column in itertools.zip_longest(*rows) for point in column if point]


def suffer(scene, faults, count):
    """Yields the command's outcome for `count` faults. A write that a race leaves out this time does not count."""
    met = 0
    for fault in faults:
        scene.rig.restore()
        print(fault)
        done = scene.rig.terret(*scene.command, fault=fault, code=None)
        if fault["at"] in [write[:2] for write in done.writes]:
            yield done
            if (met := met + 1) == count * _TIMES:
                break
    assert met >= count


@pytest.mark.parametrize("name", SCENES)
def test_a_kill_or_a_full_disk_loses_nothing_and_the_next_command_works(rig, name):
    (kind, *words), kills, fills = SCENES[name]
    scene, chance = kind(rig, *words), random.Random(name)

    for done in suffer(scene, ({"at": at} for at in points(scene.writes, chance)), kills):
        assert done.code == -signal.SIGKILL
        scene.check(acknowledged=False)

    for disk in rig.disks.values():
        faults = ({"at": at, "fill": str(disk), "inodes": chance.random() < 0.5} for at in points(scene.writes, chance))
        for done in suffer(scene, faults, fills):
            if done.code:
                assert done.code == 1 and "is full" in str(done) and "Make room" in str(done), done
            rig.make_room()
            scene.check(acknowledged=not done.code)


def test_a_half_applied_patch_is_finished_and_never_discarded(rig):
    scene = Apply(rig)
    renames = [write[:2] for write in scene.writes if write[0].startswith("os.rename") and "/project/" in write[2]]
    rig.restore()
    full = {"at": renames[0], "fill": str(rig.disks["repository"]), "inodes": True}
    assert rig.json(*scene.command, fault=full, code=1)["error"]["code"] == "disk-full"
    rig.restore()
    rig.terret(*scene.command, fault={"at": renames[2]}, code=-signal.SIGKILL)
    assert rig.files() not in (scene.before[0], scene.after[0])

    assert rig.json("runs", "discard", scene.command[2], code=1)["error"]["code"] == "half-applied"
    scene.check(acknowledged=False)

    # gc is what makes room, so it cannot ask for any.
    rig.run("sh", "-c", "head -c 16M /dev/zero >ballast", cwd=rig.disks["home"], code=1)
    assert len(rig.json("gc", "--older-than", 0)["removedRuns"]) == 2
