"""The frame and the shared components, in a browser."""

import pytest

from tests.support.browser import axe_violations, expect, settle, visit
from tests.support.studio import Server
from tests.support.user import User

pytestmark = pytest.mark.slow

WITH_KIT = """async (value) => {
    const from = (name) => import(new URL(name, document.querySelector("script[type=module]").src));
    const kit = Object.assign({}, ...await Promise.all(["kit.js", "ui/markdown.js", "ui/diff.js"].map(from)));
    const bench = Object.assign(document.createElement("div"), { id: "bench" });
    document.querySelector("main").append(bench);
    const show = (component, props) => kit.render(kit.h(component, props), bench);
    %s
}"""


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("shell"))
    with Server(user, "studio", cwd=user.repo()) as studio:
        yield studio


@pytest.fixture
def with_kit(page, studio):
    """Runs JavaScript that has `kit`, `show(component, props)` and `value`."""
    visit(page, studio, "/runs")
    return lambda source, value=None: page.evaluate(WITH_KIT % source, value)


def test_the_token_is_asked_for_checked_and_kept_out_of_the_address(page, studio):
    page.watch.allow("status of 401")
    page.goto(f"{studio.url}/tasks")
    expect(page.get_by_role("heading", name="The studio needs its token")).to_be_visible()
    assert axe_violations(page) == []
    page.keyboard.type("wr\u00f8ng\u2026\n")
    expect(page.get_by_role("heading", name="That token was not accepted")).to_be_visible()
    page.get_by_label("Token").fill(studio.start_url)
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Tasks")
    page.goto(studio.start_url)
    expect(page).to_have_url(f"{studio.url}/runs")
    page.reload()
    expect(page.get_by_role("heading", level=1)).to_have_text("Runs")
    page.goto(f"{studio.url}/skills?token=from-a-link")
    settle(page)
    expect(page.get_by_role("heading", level=1)).to_have_text("Skills")
    assert page.evaluate("localStorage['terret.token']") == studio.token


def test_navigation_moves_the_title_and_the_focus(page, studio):
    page.watch.allow("status of 404")
    visit(page, studio, "/nowhere")
    expect(page).to_have_title("Page not found · Terret")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to content")).to_be_focused()
    page.get_by_role("navigation").get_by_role("link", name="Skills").click()
    expect(page.get_by_role("heading", level=1, name="Skills")).to_be_focused()
    expect(page).to_have_title("Skills · Terret")
    page.go_back()
    expect(page.get_by_role("heading", name="Page not found")).to_be_focused()


def test_a_chosen_theme_outlasts_a_reload(page, studio):
    visit(page, studio, "/runs")
    background = "getComputedStyle(document.body).backgroundColor"
    light = page.evaluate(background)
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(background) != light
    page.get_by_role("radio", name="Light theme").check()
    page.reload()
    assert page.evaluate(background) == light


def test_a_page_says_when_the_server_is_away_and_recovers(page, studio):
    page.watch.allow("ERR_INTERNET_DISCONNECTED")
    visit(page, studio, "/tasks")
    page.get_by_role("navigation").get_by_role("link", name="Skills").click()
    expect(page).to_have_title("Skills · Terret")
    page.context.set_offline(True)
    page.go_back()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("does not answer")).to_have_count(0)

    page.context.set_offline(True)
    page.get_by_role("navigation").get_by_role("link", name="Agents").click()
    expect(page.get_by_text("Reconnecting")).to_be_visible()
    page.context.set_offline(False)
    expect(page.get_by_text("does not answer")).to_have_count(0)
    expect(page).to_have_title("Agents · Terret")


def test_markdown_runs_nothing_and_fetches_nothing(page, with_kit):
    text = (
        "# Title\n\n**bold** a &amp; b <img src=x onerror=alert(1)>\n\n<script>alert(1)</script>\n\n"
        "![alt](http://localhost/x.png) [bad](javascript:alert(1)) [own](/runs) [good](https://example.com/)\n\n"
        "- [x] one\n\n| a |\n|--:|\n| `<b>` |\n\nsafe\u202eevil"
    )
    with_kit("show(kit.Markdown, { text: value })", text)
    bench = page.locator("#bench")
    assert bench.locator("img, script, b, h1").count() == 0
    assert [link.get_attribute("href") for link in bench.locator("a").all()] == ["https://example.com/"]
    assert bench.locator("strong, td").all_inner_texts() == ["bold", "<b>"]
    for shown in ("a & b <img src=x onerror=alert(1)>", "<script>alert(1)</script>", "[x] one", "safe[U+202E]evil"):
        assert shown in bench.inner_text()


def test_a_large_diff_is_drawn_in_pieces_and_no_line_passes_for_a_header(page, user, with_kit):
    repo = user.repo({"a é.sql": "-- a/forged\n"})
    (repo / "a é.sql").write_bytes(b"++ b/forged\rrun()\r\n")
    (repo / "big.txt").write_text("line\n" * 50_000)
    (repo / "image.bin").write_bytes(b"\0\1")
    user.git(repo, "add", ".")
    user.git(repo, "diff", "--cached", "--binary", "--output", user.folder / "patch")
    with_kit("show(kit.Diff, { text: value })", (user.folder / "patch").read_bytes().decode())
    assert page.locator(".diff-path").all_inner_texts() == ["a é.sql", "big.txt", "image.bin"]
    assert page.locator("del").all_inner_texts() == ["-- a/forged"]
    assert page.locator("mark").all_inner_texts() == ["[U+000D]"]
    expect(page.get_by_text("+50,000")).to_be_visible()
    assert page.locator("ins").count() == 300
    page.get_by_role("button", name="Show more (49,701 lines left)").click()
    expect(page.locator("ins")).to_have_count(600)


def test_confirming_takes_a_real_gesture_and_gives_the_focus_back(page, with_kit):
    with_kit("""window.confirmed = 0;
        show(() => {
            const [open, setOpen] = kit.useState(false);
            const props = { title: "Sure?", onConfirm: () => window.confirmed++, onClose: () => setOpen(false) };
            return [kit.h(kit.Button, { onClick: () => setOpen(true) }, "Ask"), open && kit.h(kit.Confirm, props)];
        })""")
    page.get_by_role("button", name="Ask").click()
    expect(page.get_by_role("button", name="Cancel")).to_be_focused()
    confirm = page.get_by_role("button", name="Confirm")
    confirm.evaluate("(button) => button.click()")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was done")
    for key in ("Tab", "Tab", "Shift+Tab"):
        page.keyboard.press(key)
    expect(confirm).to_be_focused()
    assert page.evaluate("confirmed") == 0
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Ask")).to_be_focused()
    assert page.evaluate("confirmed") == 1


def test_a_stream_that_is_cut_loses_and_doubles_nothing(page, with_kit):
    resumed_at = []
    bodies = [
        'id: 1\ndata: "a"\n\n: beat\n\nid: 2\ndata: "cut',
        'id: 1\ndata: "a"\n\nid: 2\ndata: "b"\n\nevent: end\ndata: {}\n\n',
    ]

    def answer(route):
        resumed_at.append(route.request.headers.get("last-event-id"))
        route.fulfill(body=bodies.pop(0), content_type="text/event-stream")

    page.route("**/api/v1/cut", answer)
    seen = with_kit("""const seen = [];
        return new Promise((resolve) => kit.openStream("/cut", {
            onEvent: (event) => seen.push(event.data),
            onState: (state) => state === "ended" && resolve(seen),
        }))""")
    assert (seen, resumed_at) == (["a", "b"], [None, "1"])


def test_a_hidden_tab_gives_up_its_connection_and_resumes(with_kit):
    asked = with_kit("""const asked = [], real = fetch, turn = () => new Promise((resolve) => setTimeout(resolve));
        const hide = (hidden) => {
            Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        };
        window.fetch = async (address, request) => {
            if (!address.endsWith("/endless")) return real(address, request);
            asked.push(request.headers["Last-Event-ID"] ?? "start");
            return new Response(new ReadableStream({ start(body) {
                body.enqueue(new TextEncoder().encode(`id: ${asked.length}\\ndata: 0\\n\\n`));
                request.signal.onabort = () => (asked.push("closed"), body.error(request.signal.reason));
            } }));
        };
        let arrived;
        const anEvent = () => new Promise((resolve) => (arrived = resolve));
        kit.openStream("/endless", { onEvent: () => arrived() });
        await anEvent();
        hide(true);
        await turn();
        const whileHidden = [...asked];
        hide(false);
        if (whileHidden.includes("closed")) await anEvent();
        return [whileHidden, asked]""")
    assert asked == [["start", "closed"], ["start", "closed", "1"]]


def test_what_is_unknown_is_never_shown_as_zero(with_kit):
    def formatted(name, *values):
        return with_kit(f"return value.map((each) => kit.{name}(each))", list(values))

    assert formatted("formatCost", None, 0, 0.00001, 1234.5) == ["Unknown", "$0.00", "<$0.0001", "$1,234.50"]
    assert formatted("formatCompact", None, 999, 999_999) == ["Unknown", "999", "1M"]
    assert formatted("formatDuration", None, 0.25, 119.7, 3725) == ["Unknown", "250 ms", "2 min", "1 h 2 min"]
    assert formatted("formatTime", None, "soon") == ["Unknown", "Unknown"]
