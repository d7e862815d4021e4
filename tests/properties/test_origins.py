"""Origins, against the URL parser of Node.js, which follows the same standard as browsers. It only parses."""

import json
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from terret.browser.origins import origin_of, web_destination
from tests.properties.support import seeded
from tests.support.user import PROJECT

ORACLE = """require("readline").createInterface({input: process.stdin}).on("line", (line) => {
  try { console.log(JSON.stringify(new URL(JSON.parse(line)).origin)) } catch { console.log("null") } })"""


@pytest.fixture(scope="module")
def standard_origin():
    node = [PROJECT / ".tools/node/bin/node", "-e", ORACLE]
    with subprocess.Popen(node, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env={}) as oracle:

        def ask(url):
            print(json.dumps(url), file=oracle.stdin, flush=True)
            return json.loads(oracle.stdout.readline())

        yield ask


def joined(*parts):
    return st.tuples(*(st.sampled_from(part) if isinstance(part, list) else part for part in parts)).map("".join)


def several(items, between, least=1, most=4):
    return st.lists(st.sampled_from(items), min_size=least, max_size=most).map(between.join)


NUMBERS = ["0", "1", "127", "255", "256", "017", "08", "0x", "0X7f", "65536", "4294967295", "4294967296"]
LABELS = ["a", "Shop", "x-1", "a_b", "%41", "bücher", "É", "faß", "\uff41", "日本", "1a", "0xg", *NUMBERS[:3]]
HOSTS = st.one_of(
    joined(several(NUMBERS, ".", most=5), ["", "."]),
    joined(several(LABELS, "."), ["", ".test", "\u3002test", "%2etest", "."]),
    joined(["[::", "[1:0:0:2::", "[0:0:0:0:0:"], several(["0", "1", "FFFF", "00a", "1.2.3.4"], ":", 0, 3), ["]"]),
)
URLS = joined(
    ["http:", "https:", "HTTP:", " \thttps:", "ht\ntp:"],
    ["//", "//", "", "/", "\\\\", "///"],
    ["", "", "me@", "a.test:1@", "a@b@", "é:%@"],
    HOSTS,
    ["", "", ":", ":80", ":443", ":0", ":0000080", ":3000", ":65535", ":65536", ":x"],
    ["", "/", "\\@b.test", "?@b.test", "#@b.test", "/a b", " "],
)
TWO_HOSTS = joined(["http://a.test", "https://1.2.3.4:81"], ["", "@", "\\@", "/@", "?@", "#@", ":@"], ["b.test"])
SCRAPS = [*"@:/\\?#[].% \t\0|^<*é\u00ad\u200d\uff0f\uff1a\uff20\u2100\ud800", "%2f", "%00", "%25", "xn--", "..", "1"]


@seeded(250)
@given(url=URLS)
def test_an_ordinary_url_has_the_origin_that_the_standard_gives_it(standard_origin, url):
    assert origin_of(url) == standard_origin(url)


@seeded(200)
@given(url=TWO_HOSTS | URLS, edits=st.lists(st.tuples(st.integers(4, 30), st.sampled_from(SCRAPS)), max_size=2))
def test_no_accepted_url_can_take_a_browser_to_another_origin(standard_origin, url, edits):
    for at, scrap in edits:
        url = url[:at] + scrap + url[at:]
    if origin := origin_of(url):
        sent = web_destination(url).url
        assert {standard_origin(url), standard_origin(sent)} <= {origin, None}
        assert origin_of(origin) == origin_of(sent) == origin
