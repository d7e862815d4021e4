"""Pure functions: nothing here opens a connection."""

from ipaddress import ip_address

import pytest

from terret.base.errors import TerretError
from terret.gateway.dialling import RefusalError, outer_proxy
from terret.gateway.hosts import is_public, parse_host
from terret.runs.streamed_secrets import StreamRedactor

NOT_PUBLIC = """
    0.0.0.0 0.1.2.3 10.1.2.3 100.64.0.1 127.0.0.1 127.9.9.9 169.254.7.7 172.16.0.1 172.31.255.255 192.0.0.9 192.0.2.1
    192.88.99.1 192.168.1.1 198.18.0.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1
    ::ffff:127.0.0.1 ::ffff:11.0.0.7 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 100::1 2001::1 2001:db8::1
    2002:a00:1::1 3fff::1 fc00::1 fd12::1 fe80::1 fe80::1%lo fec0::1 ff02::1
"""


def test_only_unicast_addresses_of_the_internet_are_public():
    assert [text for text in NOT_PUBLIC.split() if is_public(ip_address(text))] == []
    assert all(is_public(ip_address(text)) for text in ("11.0.0.7", "172.32.0.1", "2a00:7::7", "64:ff9b::11.0.0.7"))


@pytest.mark.parametrize(
    ("pattern", "covered", "not_covered"),
    [
        ("Pkg.Test.", "pkg.test pkg.test:80 PKG.test:443", "pkg.test:22 a.pkg.test xpkg.test *.pkg.test *"),
        ("*.pkg.test", "a.pkg.test a.b.pkg.test *.a.pkg.test", "pkg.test xpkg.test a.pkg.test.other *.test"),
        ("pkg.test:8080", "pkg.test:8080", "pkg.test pkg.test:443"),
        ("pkg.test:443", "pkg.test:443", "pkg.test"),
        ("*:443", "a.test:443 *.a.test:443", "a.test *"),
        ("*", "a.test:22 *.a.test * 11.0.0.7", ""),
        ("[2A00:7:0::7]", "[2a00:7::7]:443", "[2a00:7::8]"),
    ],
)
def test_what_a_pattern_covers(pattern, covered, not_covered):
    pattern = parse_host(pattern)
    assert parse_host(str(pattern)) == pattern
    assert [t for t in f"{covered} {not_covered}".split() if pattern.covers(parse_host(t))] == covered.split()


def test_urls_and_odd_spellings_are_not_hosts():
    texts = "https://a.test a.test/x me@a.test a..test a.*.test *a.test *. *.1.2.3.4 a.test:0 a.test:70000 a.test: ::1"
    for text in (*texts.split(), "2130706433", "0x7f.1", "0177.0.0.1", "127.1", "[fe80::1%lo]", "bü.test", "", "a b"):
        with pytest.raises(TerretError, match="is not a host"):
            parse_host(text)


def test_the_users_own_proxy_is_chosen_as_other_programs_choose_it():
    environ = {"HTTPS_PROXY": "outer.test:3128", "no_proxy": "near.test, .nearer.test"}
    assert outer_proxy(environ, "unnear.test", "https").port == 3128
    assert outer_proxy(environ, "far.test", "http") is None
    assert not any(outer_proxy(environ, host, "https") for host in ("near.test", "a.near.test", "a.nearer.test"))
    with pytest.raises(RefusalError):
        outer_proxy({"ALL_PROXY": "socks5://outer.test"}, "far.test", "https")


@pytest.mark.parametrize("size", [1, 5, 16, 23, 200])
def test_a_streamed_secret_is_cut_short(size):
    secret, redactor = "token-0123456789-abcdefghijklmnopqrstuvwxyz", StreamRedactor()
    text = f"One {secret} and token-0123 two {secret}."
    shown = "".join(redactor.feed(text[at : at + size], [secret]) for at in range(0, len(text), size))
    assert shown.count("[redacted]") == 2 and "[redacted] and token-0123 two " in shown and shown.endswith("].")
    assert not set("fgqz") & set(shown)
