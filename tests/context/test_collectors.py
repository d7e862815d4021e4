import sys

from tests.context.conftest import SHOP
from tests.context.support import paths
from tests.support.user import write_files


def test_orientation_gives_purpose_commands_rules_and_central_files(shop, bundle):
    found = bundle(shop, "repo-orientation")
    for fact in ("Sells small things", "make test", "Keep prices in cents.", "shop/ 5", "Cart.total:5"):
        assert fact in found["text"]
    assert sorted(paths(found)[:2]) == ["shop/cart.py", "shop/money.py"]


def test_an_excerpt_is_the_definition_that_matches_or_holds_the_line(user, bundle):
    filler = "".join(f"def step_{n}():\n    return {n}\n" for n in range(50))
    repo = user.repo({"src/big.py": f"{filler}def refund_order():\n    return -1\n{filler}"})
    for args in (["--query", "refunds are wrong"], ["--path", "big.py:102"]):
        (item,) = bundle(repo / "src", "source-excerpt", *args)["data"]["source-excerpt"]
        assert item["text"] == "101 def refund_order():\n102     return -1"


def test_a_review_covers_the_branch_and_the_worktree(user, shop, bundle):
    user.git(shop, "checkout", "-qb", "work")
    user.git(shop, "config", "diff.external", "false")
    write_files(shop, {"shop/cart.py": SHOP["shop/cart.py"].replace("(1)", "(2)").replace("empty", "clear")})
    user.commit(shop)
    write_files(shop, {"shop/tax.py": "def vat():\n    return 20\n", "shop/AGENTS.md": "No floats.\n"})
    user.git(shop, "mv", "shop/limits.py", "shop/rate.py")
    found = bundle(shop, "change-review")
    for fact in ("+        return round_cents(2)", "+def vat():", "renamed from shop/limits.py", "No floats."):
        assert fact in found["text"]
    cart = found["data"]["changed-symbols"][0]
    assert (cart["changed"], cart["added"], cart["removed"]) == (["Cart.total"], ["Cart.clear"], ["Cart.empty"])
    assert {"shop/checkout.py", "tests/test_cart.py"} < set(paths(found))
    assert paths(bundle(shop, "git-diff-context", "--base", "HEAD", "--path", "shop/cart.py")) == []


def test_impact_reaches_indirect_users_and_those_of_a_deleted_file(shop, bundle):
    expected = {"shop/money.py": 0, "shop/cart.py": 1, "shop/checkout.py": 2, "tests/test_cart.py": 2}
    named = bundle(shop, "dependency-impact", "--path", "shop/money.py")
    (shop / "shop/money.py").unlink()
    for found in (named, bundle(shop, "dependency-impact")):
        assert {item["path"]: item["distance"] for item in found["data"]["dependency-impact"]} == expected


def test_a_failed_build_comes_with_the_code_until_it_passes(user, shop, bundle):
    assert "terret job run" in bundle(shop, "build-failure")["text"]
    build = ("job", "run", "--", "gcc", "-fsyntax-only", "main.c")
    write_files(shop, {"native/main.c": "int main(void) {\n  return missing;\n}\n"})
    user.terret(*build, cwd=shop / "native", code=1)
    found = bundle(shop, "build-failure")
    assert paths(found) == ["native/main.c"]
    assert "native/main.c:2" in found["text"]
    assert "2   return missing;" in found["text"]
    write_files(shop, {"native/main.c": "int main(void) { return 0; }\n"})
    user.terret(*build, cwd=shop / "native")
    assert "No failed build" in bundle(shop, "build-failure")["text"]


def test_a_failed_test_comes_with_its_code_and_the_change(user, shop, bundle):
    write_files(shop, {"shop/cart.py": SHOP["shop/cart.py"].replace("(1)", "(2)")})
    user.terret("job", "run", "--", sys.executable, "-m", "pytest", cwd=shop, code=1)
    found = bundle(shop, "test-failure")
    assert paths(found)[:2] == ["tests/test_cart.py", "shop/cart.py"]
    for fact in ("1 failed", "assert 2 == 1", "5     assert Cart().total() == 1", "changed Cart.total"):
        assert fact in found["text"]


def test_a_task_is_shown_and_searched_for(user, shop, bundle):
    first = user.json("task", "add", "Choose a window", cwd=shop)["id"]
    task = user.json("task", "add", "Rate limit logins", "--after", first, "--done-when", "make test", cwd=shop)["id"]
    found = bundle(shop, "implementation-context", "--task", task)
    assert paths(found)[0] == "shop/limits.py"
    for fact in ("Rate limit logins", "Done when this passes: make test", f"Comes after: {first}"):
        assert fact in found["text"]
    assert [item["id"] for item in bundle(shop, "task-state")["data"]["task-state"]] == [first]


def test_capabilities_hold_only_active_skills(user, shop, bundle):
    write_files(user.home, {"tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies code.\n---\nBe tidy.\n"})
    user.terret("skill", "add", user.home / "tidy", cwd=shop)
    assert "tidy" not in bundle(shop, "active-capabilities")["text"]
    user.terret("skill", "trust", "tidy", "--yes", cwd=shop)
    user.terret("skill", "install", cwd=shop)
    assert "skill tidy: Tidies code." in bundle(shop, "active-capabilities")["text"]
    user.terret("skill", "disable", "tidy", cwd=shop)
    assert "tidy" not in bundle(shop, "active-capabilities")["text"]


def test_an_attribute_cannot_hide_a_change_from_a_review(user, shop, bundle):
    write_files(shop, {".gitattributes": "*.py -diff\n", "shop/limits.py": "walrus = 1\n"})
    assert "+walrus = 1" in bundle(shop, "git-diff-context")["text"]


def test_a_file_that_was_binary_shows_only_its_new_text(user, bundle):
    repo = user.repo({"notes": "\0walrus\n"})
    write_files(repo, {"notes": "plain\n"})
    text = bundle(repo, "git-diff-context")["text"]
    assert "+plain" in text
    assert "walrus" not in text


def test_a_named_file_that_cannot_be_used_is_explained(user, shop, bundle):
    write_files(shop, {"uv.lock": "x", ".gitignore": "local.py\n", "local.py": "walrus = 1\n"})
    text = bundle(shop, "implementation-context", "--path", "uv.lock", "--path", "local.py", "--path", "shop")["text"]
    assert "uv.lock is left out: generated." in text
    assert "local.py is left out: ignored" in text
    assert "shop is left out" not in text
    assert "imports can be traced" in bundle(shop, "dependency-impact", "--path", "README.md")["text"]
    assert "--query" not in bundle(shop, "change-review")["text"]


def test_capabilities_hold_the_skills_written_in_the_shared_folder(shop, bundle):
    skills = {"mine": "---\nname: mine\ndescription: Ships it.\n---\n", "bare": "No front matter.\n"}
    write_files(shop / ".agents/skills", {f"{name}/SKILL.md": text for name, text in skills.items()})
    items = bundle(shop, "active-capabilities")["data"]["active-capabilities"]
    assert [item["summary"] for item in items] == ["skill mine: Ships it."]


def test_an_empty_result_says_so_although_files_were_left_out(user, bundle):
    repo = user.repo({"uv.lock": "x"})
    write_files(repo, {"notes.md": "New.\n"})
    assert bundle(repo, "changed-symbols")["text"] == "Nothing was found.\n\nLeft out: files: 1 generated.\n"
