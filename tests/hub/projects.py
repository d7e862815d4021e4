"""Small projects of each kind, and a way to see all that a command changed."""

import json
import os

PYTHON = {
    "README.md": "# Shop\n",
    "CONTRIBUTING.md": "# Contributing\n",
    "pyproject.toml": '[project]\nname = "shop"\ndescription = "Sells things online"\nrequires-python = ">=3.11"\n'
    '[project.scripts]\nshop = "shop.cli:main"\n[dependency-groups]\ndev = ["pytest>=8", "ruff"]\n',
    "uv.lock": "version = 1\n",
    "src/shop/__init__.py": '"""Carts and orders."""\n',
    "src/shop/cli.py": "def main(): ...\n",
    "tests/test_cli.py": "def test_main(): ...\n",
}
NODE = {
    "README.md": "# Web\n\n[![CI](ci.svg)](https://example.invalid)\n\nThe shop's pages. More.\n",
    "package.json": json.dumps({"name": "@shop/web", "scripts": {"test": "vitest", "build": "tsc", "dev": "vite"}}),
    "pnpm-lock.yaml": "lockfileVersion: '9.0'\n",
    "src/index.ts": "export {}\n",
}
GO = {
    "go.mod": "module example.invalid/shop/stock/v2\n\ngo 1.22\n",
    "Makefile": "test:\n\tgo test -race ./...\ninstall:\n\tcp stock $(PREFIX)/bin\n",
    "cmd/stock/main.go": "package main\n",
    "internal/count/doc.go": "// Package count tallies\n// the shelves.\npackage count\n",
}


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def manifest(*entries, inherits=()):
    lists = {"inherits": [{"path": path} for path in inherits], "entries": [{"path": path} for path in entries]}
    return json.dumps(lists, indent=2)


def persona(name, fields="", prompt="Do the work."):
    return f"---\nname: {name}\ndescription: Does {name} things.\n{fields}---\n{prompt}\n"


def skill(name, description="Use it."):
    return f"---\nname: {name}\ndescription: {description}\n---\nSteps.\n"


def snapshot(root):
    """Every file, link and folder outside `.git`."""
    return {
        name: os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        for path in root.rglob("*")
        if (name := path.relative_to(root).as_posix()).split("/")[0] != ".git"
    }


def assert_clean(user, repo):
    assert user.json("check", "--strict", cwd=repo, code=None)["findings"] == []
