"""Terret's code inside a frame. It runs in Playwright's isolated world, where a page can see and patch nothing.

Playwright lets only selector engines in there. So a request is a selector, and an answer is an attribute of an
element that belongs to no document tree. No handle is ever made, so none can leak.
"""

import base64
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from playwright.async_api import Frame

ENGINE = "terret"


def source() -> str:
    return Path(__file__).with_name("world.js").read_text()


def selector(operation: str, **request: object) -> str:
    return f"{ENGINE}={base64.b64encode(json.dumps([operation, request]).encode()).decode()}"


async def ask(frame: "Frame", operation: str, *, seconds: float, **request: object) -> Any:
    """With `origin` in the request, the frame answers only if that is its origin at that moment."""
    answer = await frame.get_attribute(selector(operation, **request), "answer", timeout=seconds * 1000)
    return json.loads(answer or "null")


def input_gate(key: str) -> str:
    """A script that makes a document deaf to the mouse and keys until it is opened with `key`.

    Input goes to whatever lies under the pointer or has the focus, and a page can put another origin's frame there at
    the last moment. Only the document that is acted on is opened.
    """
    return f"""{{
        let open = false;
        const allow = () => {{ open = true; }};
        const shut = () => {{ open = false; }};
        const stop = (event) => {{
            if (open || !event.isTrusted) return;
            event.preventDefault();
            event.stopImmediatePropagation();
        }};
        const types = "pointerdown pointerup mousedown mouseup click dblclick keydown keypress keyup beforeinput";
        const listeners = types.split(" ").map((type) => [type, stop]);
        listeners.push(["{key}-open", allow], ["{key}-shut", shut]);
        const add = addEventListener.bind(window);
        const listen = () => {{ for (const [type, listener] of listeners) add(type, listener, true); }};
        listen();
        new MutationObserver(listen).observe(document, {{ childList: true }}); // document.open() drops listeners
    }}"""
