import pytest

from tests.support.cluster import eventually, load_archive

_TRY_IT = """
set -e
id -u
terret --version
git init -q /tmp/repository
python -c "
import importlib.util, sqlite3, ssl, zoneinfo, lightkube, terret.runs.pipeline as pipeline
zoneinfo.ZoneInfo('Europe/Paris')
print('authorities:', ssl.create_default_context().cert_store_stats()['x509_ca'] > 0)
print('test tools:', any(map(importlib.util.find_spec, ['pytest', 'playwright'])))"
python -v -c 'import terret.cli.main' 2>&1 | grep -c 'code object from .*[.]py$' || :
"""


@pytest.mark.cluster
def test_the_built_image_runs_terret_with_nothing_to_compile(user, namespace):
    built = user.json("cluster", "image", "--name", "test.invalid/built:1")
    image = load_archive(built["file"], "test.invalid/built:1", built["image"].partition("@")[2])
    container = {"name": "main", "image": image, "command": ["sh", "-c", _TRY_IT]}
    spec = {"restartPolicy": "Never", "containers": [container]}
    namespace.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "built"}, "spec": spec})

    eventually(lambda: namespace.get("pod", "built")["status"]["phase"] in ("Succeeded", "Failed"), "the pod's end")

    assert image == built["image"] == namespace.get("pod", "built")["status"]["containerStatuses"][0]["imageID"]
    printed = namespace.kubectl("logs", "built").splitlines()
    assert printed == ["1000", user.terret("--version").stdout.strip(), "authorities: True", "test tools: False", "0"]


def test_a_bad_name_is_refused_before_anything_is_written(user):
    error = user.json("cluster", "image", "--name", "Terret image", code=2)["error"]

    assert "is no image name" in error["message"]
    assert [path.name for path in user.folder.iterdir()] == ["home"]
