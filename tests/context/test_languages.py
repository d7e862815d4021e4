"""Symbols and imports in each language, seen through the collectors."""

import pytest

from terret.base.git import find_repository
from terret.context import parsing
from terret.context.compiler import compile_context
from terret.context.parsing import parse_outline

SOURCES = {
    "python": (
        "LIMIT = 1\nclass A:\n    x = 1\n    @y\n    async def f(self):\n        def inner(): 1\n",
        "LIMIT A A.f",
    ),
    "javascript": (
        "const b = require('b');\nexport const f = () => 1;\nclass A { m() {} }\nexports.g = function () {};",
        "f A A.m g",
    ),
    "typescript": (
        "export interface I {}\ntype T = 1;\nnamespace N { export enum E {} }\nclass A { m = () => 1 }",
        "I T E A A.m",
    ),
    "tsx": ("export default function View() { return <a/> }", "View"),
    "go": ("package p\ntype S[T any] struct{}\nfunc (s *S[T]) M() {}\nfunc F() {}\nconst (\n C = 1\n)\n", "S S.M F C"),
    "rust": (
        "struct S;\nimpl<T> Tr for S<T> { fn m() {} }\nmod a { pub fn f() {} }\ntrait Tr { fn m(); }",
        "S S.m f Tr Tr.m",
    ),
    "java": ("class A { int x; A() {} void m() {} enum E { X; void n() {} } }", "A A.A A.m A.E E.n"),
    "c": ("#define N 1\ntypedef struct { int x; } T;\n#ifdef X\nstatic char *f(void) { return 0; }\n#endif\n", "N T f"),
    "cpp": ("namespace n { class A { void m() {} }; template <class T> T &A::g() {} }", "A A.m A.g"),
}
# In each project, the files named `user` depend on the first file, and no other does.
PROJECTS = {
    "python": {
        "src/app/json.py": "x = 1",
        "src/app/__init__.py": "",
        "src/app/user.py": "def f():\n    from . import json\n",
        "src/app/other.py": "import json\n# import app.json\n",
        "tests/user.py": "from app.json import x",
    },
    "typescript": {
        "src/lib/index.ts": "export const x = 1",
        "src/user.ts": "import { x } from './lib/index.js'",
        "src/user.cjs": "const x = require('./lib')",
        "src/a/user.tsx": "export * from '@/lib'",
        "src/b/user.ts": "const x = await import('../lib')",
        "src/other.ts": "import x from 'lib'; // import './lib'",
    },
    "go": {
        "store/disk.go": "package store\nfunc Save() {}\n",
        "go.mod": "module example.org/app\n",
        "store/user_test.go": "package store\nfunc TestIt() { Save() }\n",
        "store/other.go": "package store\nfunc Load() {}\n",
        "user.go": 'package main\nimport (\n s "example.org/app/store"\n)\nfunc main() { s.Save() }\n',
        "cmd/other.go": 'package main\nimport "example.org/app/store"\nfunc main() { store.Load() }\n',
    },
    "rust": {
        "my-core/src/net/tcp.rs": "pub struct Conn;",
        "my-core/src/lib.rs": "",
        "my-core/src/user.rs": "use crate::{net::tcp::Conn as C, other};",
        "my-core/src/net/user.rs": "use super::tcp;",
        "my-core/src/other.rs": "use std::net::tcp;",
        "cli/src/user.rs": "use my_core::net::tcp::*;",
    },
    "java": {
        "src/main/java/com/example/Cart.java": "class Cart { static void f() {} }",
        "src/test/java/com/example/user.java": "class U { Cart c; }",
        "src/main/java/com/a/user.java": "import static com.example.Cart.f; class U {}",
        "src/main/java/com/b/user.java": "import com.example.*; class U { Cart c; }",
        "src/main/java/com/example/Other.java": "class Other {}",
    },
    "c": {
        "include/app/io.h": "int f(void);",
        "src/user.c": "#include <app/io.h>\n",
        "src/user.cpp": '#include "../include/app/io.h"\n',
        "src/other.c": "#include <stdio.h>\n",
    },
}


@pytest.mark.parametrize("grammar", SOURCES)
def test_definitions(grammar):
    source, names = SOURCES[grammar]
    outline = parse_outline(source, grammar)
    assert [symbol.full_name for symbol in outline.symbols] == names.split()
    assert not outline.broken


@pytest.mark.parametrize("language", PROJECTS)
def test_dependents(user, language):
    files = PROJECTS[language]
    target = next(iter(files))
    bundle = compile_context(find_repository(user.repo(files)), "dependency-impact", paths=[target])
    assert set(bundle.files) == {target, *(path for path in files if "user" in path)}


def test_deep_nesting_is_no_crash():
    assert parse_outline("namespace a {" * 3000 + "}" * 3000 + "int f() {}", "cpp").symbols[0].name == "f"


def test_a_large_file_is_read_whole_unless_it_takes_too_long(monkeypatch):
    source = "".join(f"#[test]\nfn é{n}() {{}}\n" for n in range(5000))
    found = [(symbol.name, symbol.line) for symbol in parse_outline(source, "rust").symbols]
    assert found == [(f"é{n}", 2 * n + 1) for n in range(5000)]
    monkeypatch.setattr(parsing, "_MAX_SECONDS", 0.05)
    assert parse_outline("int f() {}\n" + "a<\n" * 300_000, "cpp").broken
