"""What looks like a fault and is none."""

import pytest

from tests.hub.checks.samples import HUB, package, skill

PROJECT = {
    ".gitignore": "/site/\n*.local.md\n",
    ".env.example": "",
    "docs/my guide.md": '# Set up\n# Set up\n## `run()` *fast*\n# Öl {#size}\n<a name="Old"></a>\n\n<h2>In HTML</h2>',
    "kit/package.json": package(name="kit"),
    "docs/start.mdx": "",
    "src/core/engine.ts": "",
    "src/core/engine.test.ts": "",
    "src/settings.yml.example": "",
    "Makefile": "include mk/*.mk\n-include local.mk\nNAMES = one \\\n two\n$(NAMES):\nbuild check: deps\ntest-%:\n",
    "mk/lint.mk": "lint::\n$(addprefix run-,$(wildcard *)):\n",
    "docs/Makefile": "%:\n\tsphinx $@\n",
    "package.json": package("build", devDependencies={"typescript": "5", "@biomejs/biome": "2"}),
    "packages/web/package.json": package("dev", name="@acme/site"),
}
QUIET = [
    "```md\n[a](gone.md) @gone.md `src/gone.ts`\n```\n\n    [a](gone.md)\n\n- x\n  ~~~\n  [a](gone.md)\n  ~~~",
    "`[a](gone.md)` ``a ` [b](gone.md)`` \\[a](gone.md) <!-- [a](gone.md) @gone.md -->\n\n<!--\n[a](gone.md)\n-->",
    "[a](https://example.org/x) [b](mailto:a@example.org) [c](a@example.org) [d](//example.org) [e]() [f](#)",
    "Ask @octocat, @acme/reviewers or ann@example.md. Use @types/node, @pytest.mark.slow and @~/.claude/own.md.",
    "[a](url) [b](path/to/file.md) [c](docs/<topic>.md) [d]({{ base }}) [e](docs/${NAME}.md) [f](...) [g](PR_URL)",
    "[Issues](../../issues) [New](../../pull/12) [Wiki](../../wiki/Home)",
    "[a](docs/my%20guide.md#set-up-1) [b](<docs/my guide.md#run-fast>) [c](docs/my%20guide.md?plain=1#L3-L4)",
    "[a](docs/my%20guide.md#size) [b](docs/my%20guide.md#Old) [c](docs/my%20guide.md#in-html) [d](#top)",
    "[a](src/core/engine.ts#L1) [b](src/core/engine.ts:12) [c](/src/) [d](/start) [e](docs/start) [f](/)",
    "[Built](site/index.md) `site/api/index.json` @own.local.md `dist/app.js` `src/node_modules/x.js`",
    "A note.[^1]\n\n[^1]: gone.md\n\n[//]: # (a comment)",
    "`src/**/*.ts` `src/<name>/index.ts` `src/{a,b}.ts` `src/foo.ts` `src/my-feature/` `src/vX/` `kebab-case.ts`",
    "`core/engine.ts` `engine.ts` `src/core/engine` `src/core/engine.js` `src/core.Engine` `src/settings.yml`",
    "`.env` `.test.ts` `Node.js` `application/json` `origin/main` `github.com/acme/x.js` `/api/users` `/etc/a.json`",
    "`@acme/site/x.js` `~/.config/a.toml` `../sibling/README.md` `os.path` `and/or`. Use `fn` from `src/testing`.",
    "Add a page, e.g. `docs/topic.md`. Create `src/next.ts`. Never use `src/old.ts`. `src/v1.ts` was removed.",
    "Import paths are `packages/web` and `kit/client`. Names are PascalCase (`SideMenu.tsx`).",
    "**Example**: `src/pdf.py`. Read `docs/own.md` if it exists. Each has a `src/plugin.ts`.",
    "If `docs/own.md` exists, load it.",
    "`make build check` `make -j 4 lint V=1` `make test-unit` `make two` `make run-api` `make <target>` `make`",
    "`make -C docs html` `make -f other.mk x1` `cd /tmp/elsewhere && make x1` `make sure it works`",
    "`npm test` `npm ci` `pnpm install` `yarn why x` `pnpm tsc` `pnpm biome check` `bun test` `npm run build -- -w`",
    "`pnpm --filter @acme/site dev` `npm run dev -w packages/web` `pnpm -r dev` `npm run x1 --if-present`",
    "```sh\ncd packages/web\npnpm dev\n```\n\n# Other\n\n```sh\ngit clone x && cd fresh\nnpm run x1\n```",
    "## In a package's directory\n\n### Serving\n\n`pnpm dev`",
    '```python\nmake gone\n```\n\n```sh\n# make gone\necho "a; make gone"\n```',
    "[a](gone.md) <!-- terret-ignore: broken-link -->\n\n<!-- terret-ignore: stale-make-target -->\n```\nmake x1\n```",
    "<!-- terret-ignore-file: stale-path, broken-link -->\n\nText.\n\n`src/gone.ts` [a](gone.md)",
]


@pytest.mark.parametrize("text", QUIET, ids=range(len(QUIET)))
def test_nothing_is_reported(found, text):
    assert found(PROJECT | {"CLAUDE.md": text}) == []


def test_a_comment_silences_only_its_rule_and_its_block(found):
    text = "<!-- terret-ignore: broken-link -->\n[a](gone.md) `src/gone.ts`\n\n[b](gone.md)\n"
    assert found({"AGENTS.md": text}) == ["AGENTS.md:2 warning stale-path", "AGENTS.md:4 error broken-link"]


def test_mentions_and_addresses_in_a_hub(found):
    assert found(HUB | {"app/AGENTS.md": "Ask @ann or ann@example.org. Use @types/node and `@/docs/guide.md`."}) == []


def test_a_makefile_that_cannot_be_known_has_every_target(found):
    assert found({"AGENTS.md": "`make anything`", "Makefile": "include $(SDK)/rules.mk\n"}) == []


def test_a_published_skill_speaks_of_other_projects(found):
    assert found(PROJECT | {"skills/a/SKILL.md": skill("a", body="Edit `src/app.ts`, then `npm run ship`.")}) == []


def test_a_submodule_that_is_not_checked_out(user, found):
    root = user.repo({"AGENTS.md": "[a](lib/README.md) `lib/src/a.py` `make -C lib all`"})
    (root / "lib").mkdir()
    user.git(root, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    assert found(root) == []


def test_a_sparse_checkout(user, found):
    root = user.repo({"AGENTS.md": "[a](far/a.md#x) [b](far/) [c](far/gone.md)", "far/a.md": "", "far/AGENTS.md": ""})
    user.git(root, "sparse-checkout", "set", "near")
    assert not (root / "far").exists()
    assert found(root) == ["AGENTS.md:1 error broken-link"]


def test_a_deleted_file_is_missing_before_it_is_staged(user, found):
    root = user.repo({"AGENTS.md": "[a](a.md) `src/a.py`", "a.md": "", "src/a.py": "", "old/AGENTS.md": ""})
    for name in ("a.md", "src/a.py", "old/AGENTS.md"):
        (root / name).unlink()
    assert found(root) == ["AGENTS.md:1 error broken-link", "AGENTS.md:1 warning stale-path"]


@pytest.mark.parametrize("bridge", ["symlink", "import", "copy"])
def test_a_bridge_repeats_no_fault(user, found, bridge):
    root = user.repo({"AGENTS.md": "[a](gone.md)\n"}, commit=False)
    if bridge == "symlink":
        (root / "CLAUDE.md").symlink_to("AGENTS.md")
    else:
        (root / "CLAUDE.md").write_text("Also:\n\n@AGENTS.md\n" if bridge == "import" else "[a](gone.md)\n")
    assert found(root) == ["AGENTS.md:1 error broken-link"]


def test_links_count_from_where_a_linked_file_really_is(user, found):
    root = user.repo({"docs/rules.md": "[a](other.md)", "docs/other.md": ""}, commit=False)
    (root / "AGENTS.md").symlink_to("docs/rules.md")
    assert found(root) == []


def test_symbolic_links_that_lead_nowhere_or_outside(user, found):
    root = user.repo(commit=False)
    (user.home / "own.md").write_text("[a](gone.md)")
    (root / "CLAUDE.md").symlink_to("AGENTS.md")
    (root / "GEMINI.md").symlink_to(user.home / "own.md")
    assert found(root) == ["CLAUDE.md:1 error unreadable-file", "GEMINI.md:1 warning unreadable-file"]


def test_an_ignored_file_is_not_read_through_a_link(user, found):
    root = user.repo({".gitignore": ".env\n", ".env": "[a](secret.md)"}, commit=False)
    (root / "AGENTS.md").symlink_to(".env")
    assert found(root) == ["AGENTS.md:1 warning unreadable-file"]


def test_a_skill_copied_for_each_vendor_is_reported_once(found):
    copies = {f"{vendor}/skills/a/SKILL.md": skill("a", '""') for vendor in (".claude", ".agents", ".gemini")}
    assert found(copies) == [".agents/skills/a/SKILL.md:3 error skill-description"]
