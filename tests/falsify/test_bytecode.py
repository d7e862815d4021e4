"""A copy gets the user's bytecode only for the very source that it was compiled from."""

import os
import py_compile
import shutil
import subprocess
import sys
import time

from terret.reviews.falsify.bytecode import lend_bytecode


def test_only_current_bytecode_of_identical_files_is_lent(tmp_path):
    root, copy, names = tmp_path / "root", tmp_path / "copy", ("same", "differs", "edited")
    root.mkdir()
    for name in names:
        (root / f"{name}.py").write_text("x = 1\n")
        os.utime(root / f"{name}.py", (1000, 1000))
        compiled = py_compile.compile(root / f"{name}.py", invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
        os.utime(compiled, (0, time.time() + (-60 if name == "edited" else 60)))
    (root / "edited.py").write_text("x = 3\n")
    os.utime(root / "edited.py", (1000, 1000))
    shutil.copytree(root, copy, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile)
    (copy / "differs.py").write_text("x = 2\n")

    lend_bytecode(root, copy)

    program = "import same, differs, edited; print(same.x, differs.x, edited.x)"
    ran = subprocess.run([sys.executable, "-vBSc", program], cwd=copy, env={}, capture_output=True, text=True)
    assert ran.stdout == "1 2 3\n" and f" matches {copy / 'same.py'}" in ran.stderr
