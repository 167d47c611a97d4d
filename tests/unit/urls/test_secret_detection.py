"""Secret detection in URLs: random tokens stay local, and ordinary URLs do not."""

import random
import string
import time
from urllib.parse import quote

import pytest

from providers._lib.urls.parser import MAX_URL_CHARS, normalize_user_url, parse_http_url
from providers._lib.urls.secret_detection import find_secrets
from providers._lib.urls.site_filters import strip_tracking_parameters

SAMPLE_COUNT = 60
MAX_LEAK_COUNT = 3
TOKEN_LENGTHS = (16, 17, 20, 24, 32, 43, 64)
ALPHABETS = {
    "lowercase": string.ascii_lowercase,
    "uppercase": string.ascii_uppercase,
    "letters": string.ascii_letters,
    "base32": string.ascii_uppercase + "234567",
    "lowercase base32": string.ascii_lowercase + "234567",
    "base36": string.ascii_lowercase + string.digits,
    "hex": "0123456789abcdef",
    "base62": string.ascii_letters + string.digits,
    "base64url": string.ascii_letters + string.digits + "-_",
}
TEMPLATES = [
    "/{}",
    "/share/{}/view",
    "/share/{}/2026-12/index.html",
    "/reports/{}/20261201/report.html",
    "/2026/12/01/{}/index.html",
    "/2026/12/{}.pdf",
    "/files/{}.html",
    "/files/backup.{}.tar.gz",
    "/notes/quarterly-plan-{}",
    "/notes/Quarterly_Plan_{}_final.docx",
    "/view?id={}",
    "/2026/12/report.html?page=2&r={}&lang=en",
    "/login?next=%2Fshare%2F{}",
]
HEX_ID = "5d41c0a7e93b48f2a6c1d07e"
UUID = "3f2b8c1e-7a4d-4e9b-8c6f-1d2e3f4a5b6c"


def is_kept_local(url):
    return bool(
        find_secrets(parse_http_url(strip_tracking_parameters(normalize_user_url(url))).target)
    )


def has_secret(target):
    return is_kept_local(f"https://site.org{target}")


@pytest.mark.parametrize("template", TEMPLATES)
@pytest.mark.parametrize("alphabet", ALPHABETS)
def test_random_tokens_stay_local(alphabet, template):
    generator = random.Random(f"{alphabet} {template}")
    for length in TOKEN_LENGTHS:
        tokens = [
            "".join(generator.choices(ALPHABETS[alphabet], k=length)) for _ in range(SAMPLE_COUNT)
        ]
        leaked = [token for token in tokens if not has_secret(template.format(token))]
        assert len(leaked) <= MAX_LEAK_COUNT, leaked


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (f"/news/2026-12/01/{HEX_ID}.html", False),
        (f"/a/202612/01/WS{HEX_ID}.shtml?page=2", False),
        (f"/2026/12/content_{HEX_ID}_2.htm", False),
        (f"/news/{HEX_ID}.html", True),
        (f"/news/2026-12/{HEX_ID}.pdf", True),
        (f"/news/2026-12/{HEX_ID}/index.html", True),
        (f"/{HEX_ID}/2026-12/{HEX_ID}.html", True),
        (f"/reports/{UUID}/20261201/report.html", True),
        (f"/2026/12/{UUID}.html", True),
        ("/2026/12/qT7xKb2ZmW9vRj4c.html", True),
        (f"/2026/12/report.html?id={HEX_ID}", True),
    ],
)
def test_only_a_dated_article_id_is_exempt(target, expected):
    assert has_secret(target) == expected


@pytest.mark.parametrize(
    "name",
    [
        "pw",
        "PW",
        "psw",
        "user_pw",
        "invite",
        "inviteId",
        "invitation",
        "access",
        "guest_access",
        "totp",
        "creds",
        "reset",
    ],
)
def test_secret_parameter_names(name):
    assert has_secret(f"/join?{name}=abc")


@pytest.mark.parametrize(
    "token", ["qzkv-wmxh-jbtr-fpyd", "K7QX2-M9WZ4-B3VJ8-T6RD5", quote("aZ3k+Qx9T+m2Vb7Lw==")]
)
def test_tokens_with_separators_stay_local(token):
    assert has_secret(f"/view?id={token}")


@pytest.mark.parametrize(
    "target",
    [
        "/?accessibility=1&open_access=1&pwa=1&invited_speakers=2&reset_filters=1",
        "/internationalization/troubleshootingguide",
        "/wiki/Donaudampfschifffahrtsgesellschaft",
        "/wiki/List_of_NBA_MVP_winners_in_the_1990s",
        "/zhongguorenminyinhang/index.html",
        "/docs/Web/API/XMLHttpRequestEventTarget",
        "/docs/Web/API/Document/getElementsByTagNameNS",
        "/docs/Web/API/WebGL2RenderingContext",
        "/api/AbstractSingletonProxyFactoryBean.html",
        "/best-free-game-apps",
        "/seasons/2023-2024-2025-2026",
        "/search?q=How+to+install+Python+3+on+macOS",
        "/releases/Python-3.12.1-macos11-arm64.pkg",
    ],
)
def test_ordinary_urls_are_not_secret(target):
    assert not has_secret(target)


@pytest.mark.parametrize("unit", ["a-", "-", "Ab_", "/202612", "A"])
def test_longest_url_is_scanned_quickly(unit):
    start = time.process_time()
    find_secrets(unit * (MAX_URL_CHARS // len(unit)))
    assert time.process_time() - start < 2
