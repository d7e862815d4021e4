"""Two ways to work a page, so that one walk can be done with the mouse and by keyboard alone."""

from tests.support.browser import expect
from tests.support.running import wait_for

_MAX_KEYS = 250
_VALUES = "(field) => [...field.options].map((option) => option.value)"
_HOLDS_FOCUS = """(target) => {
    const focused = document.activeElement;
    return focused === target || (target.type === "radio" && focused.name === target.name);
}"""
_SHOWS_FOCUS = """(target) => {
    const look = () => [target, target.parentElement, target.nextElementSibling ?? target]
        .map((element) => getComputedStyle(element))
        .map((style) => (style.outlineStyle === "none" ? "" : style.outline) + style.boxShadow).join();
    const settled = () => {
        target.getAnimations().forEach((animation) => animation.finish());
        return look();
    };
    const focused = settled();
    target.blur();
    const blurred = settled();
    target.focus();
    return focused !== blurred;
}"""


class Mouse:
    def __init__(self, page):
        self.page = page

    def press(self, control):
        control.click()

    def write(self, field, text):
        field.click()
        self.page.keyboard.insert_text(text)

    def select(self, field, value):
        field.select_option(value)

    def check(self, control):
        control.check()


class Keyboard:
    """Reaches each control with Tab, and fails if it does not show that it has the focus."""

    def __init__(self, page):
        self.page = page

    def press(self, control):
        self._reach(control)
        self.page.keyboard.press("Enter")

    def write(self, field, text):
        self._reach(field)
        self.page.keyboard.insert_text(text)

    def select(self, field, value):
        wait_for(lambda: value in field.evaluate(_VALUES))
        self._reach(field)
        values = field.evaluate(_VALUES)
        key = "ArrowDown" if values.index(value) > values.index(field.input_value()) else "ArrowUp"
        self._repeat(key, lambda: field.input_value() == value, field)

    def check(self, control):
        self._reach(control)
        self._repeat("ArrowDown", lambda: control.evaluate("(target) => target === document.activeElement"), control)
        if not control.is_checked():
            self.page.keyboard.press("Space")

    def _reach(self, control):
        expect(control).to_be_enabled()
        behind = control.evaluate("(target) => target.compareDocumentPosition(document.activeElement) === 4")
        self._repeat("Shift+Tab" if behind else "Tab", lambda: control.evaluate(_HOLDS_FOCUS), control)
        assert self.page.locator(":focus").evaluate(_SHOWS_FOCUS), f"{control} does not show its focus"

    def _repeat(self, key, arrived, control):
        for _ in range(_MAX_KEYS):
            if arrived():
                return
            self.page.keyboard.press(key)
        raise AssertionError(f"{key} never reaches {control}")
