"""Interstitial pages raise an error, and short pages with real content do not."""

import json

import pytest

from providers._lib.extractors.html.extractor import read_html
from providers._lib.extractors.html.interstitials import (
    CHALLENGE,
    CONTENT_IN_FRAMES,
    JAVASCRIPT_REQUIRED,
    LOGIN_REQUIRED,
    PREVIEW_ONLY,
    BotChallengeError,
    FramedContentError,
    InterstitialError,
    is_challenge,
    reject_interstitial,
)
from providers._lib.models.provider_types import Page
from tests.support.html_builders import MENU, PARAGRAPHS, SCRIPT, SENTENCE, URL, extract_markdown


def get_interstitial_reason(html):
    try:
        read_html(html, URL)
    except InterstitialError as error:
        return str(error)
    return ""


def build_json_ld(**data):
    return f"<script type=application/ld+json>{json.dumps(data)}</script>"


@pytest.mark.parametrize(
    "html",
    [
        f"<title>Just a moment...</title><noscript>Enable JavaScript to "
        f"continue</noscript>{SCRIPT}",
        "<title>example.com</title><h1>example.com</h1><p>Verifying you are human. "
        "This takes a while.</p>",
        f"<nav>{MENU}</nav><form><p>Please complete the security check to access this "
        f"site.</p></form>",
        "<h2>环境异常</h2><p>当前环境异常，完成验证后即可继续访问。</p><a>去验证</a>",
        f"<title>安全验证 - 知乎</title><div id=root></div>{SCRIPT}",
        "<p>系统监测到您的网络环境存在异常，为保证您的正常访问，请点击下方验证按钮进行验证。</p>",
    ],
)
def test_bot_challenge_is_detected(html):
    with pytest.raises(BotChallengeError, match=CHALLENGE):
        read_html(html, URL)


@pytest.mark.parametrize(
    "html",
    [
        f"<title>App</title><div id=root></div>{SCRIPT}",
        f"<noscript>You need to enable JavaScript to run this app.</noscript>{SCRIPT}",
        f"<p>This site requires JavaScript.</p>{SCRIPT}",
        f"<nav>{MENU}</nav><main>Loading…</main><footer>All rights reserved.</footer>{SCRIPT}",
        f"<div>Acme</div><div id=app>\n</div>{SCRIPT}",
    ],
)
def test_javascript_only_page_is_detected(html):
    assert get_interstitial_reason(html) == JAVASCRIPT_REQUIRED


@pytest.mark.parametrize(
    "html",
    [
        "<title>Example</title><h1>Example</h1><p>This domain is for use in examples.</p>",
        f"<p>We open at nine.</p><noscript>Please enable JavaScript to see the "
        f"map.</noscript>{SCRIPT}",
        f"<p>This book needs no JavaScript knowledge.</p>{SCRIPT}",
        f"<p>OK</p>{SCRIPT}",
        "<title>CAPTCHA - Glossary</title><p>A CAPTCHA is a test that asks you to verify you "
        "are human.</p>",
        f"<title>Just a moment...</title><p>Verify you are human, the page says.</p>{PARAGRAPHS}",
        "<title>如何解决微信环境异常</title><p>遇到“当前环境异常”的提示时，可以换一个网络再试。</p>",
    ],
)
def test_ordinary_page_is_not_an_interstitial(html):
    assert extract_markdown(html)


def test_remote_challenge_raises_billed_error():
    with pytest.raises(BotChallengeError) as error:
        reject_interstitial(Page("Just a moment...", "", URL))
    assert error.value.billed


def test_challenge_is_detected_in_markdown():
    logo = f"![logo](https://example.com/{'a' * 2000})"
    assert is_challenge("", f"{logo}\n\n## Verify you are human by completing the action below.")
    assert not is_challenge("", f"{logo}\n\n{SENTENCE}")


@pytest.mark.parametrize(
    "html",
    [
        "<h1>Zugriff verweigert</h1><p>Ihre Anfrage wurde blockiert.</p><p>"
        "Referenz: 18.4f2a1b3c.1700</p>",
        "<h1>Доступ ограничен</h1><p>Ваш IP: 203.0.113.7</p>",
        "<p>Confirmez que vous êtes humain.</p><form><div class=g-recaptcha></div></form>",
        "<p>接続を確認しています。</p><script src=/cdn/challenge.js></script>",
        "<p>Comprobando su navegador.</p><script>document.cookie='k=1';location.reload()</script>",
        "<title>403 Prohibido</title><h1>Prohibido</h1><p>No tiene permiso.</p>",
        "<p>يرجى إدخال الرمز.</p><form><img src=/captcha.png><input name=code></form>",
    ],
)
def test_block_page_in_other_languages(html):
    with pytest.raises(BotChallengeError, match=CHALLENGE):
        read_html(html, URL)


@pytest.mark.parametrize(
    "body",
    [
        "<noscript>Bitte aktivieren Sie JavaScript, um fortzufahren.</noscript><div id=app></div>",
        "<p>Veuillez activer JavaScript pour continuer.</p>",
        "<p>Для работы сайта включите JavaScript.</p>",
        "<p>このサイトではJavaScriptを有効にしてください。</p>",
        "<div id=app>加载中...</div>",
        "<app-root></app-root>",
    ],
)
def test_javascript_only_page_in_other_languages(body):
    assert get_interstitial_reason(f"<title>Hafen</title>{body}{SCRIPT}") == JAVASCRIPT_REQUIRED


@pytest.mark.parametrize(
    "html",
    [
        "<frameset><frame src=menu><frame src=text></frameset>",
        "<frameset><frame src=text><noframes>Ihr Browser kann keine Frames.</noframes></frameset>",
        "<title>港口</title><iframe src=text></iframe>",
    ],
)
def test_frames_error_includes_frame_urls(html):
    with pytest.raises(FramedContentError, match=CONTENT_IN_FRAMES) as error:
        read_html(html, URL)
    assert "https://example.com/docs/text" in error.value.detail


@pytest.fixture(
    params=[
        SENTENCE,
        "Die Flut trägt feinen Sand die Küste entlang. ",
        "潮水把细沙带到岬角的背后。",
    ]
)
def preview_text(request):
    return request.param


def build_short_article(text):
    return f"<article><h1>Sand</h1><p>{text}</p></article>"


def test_paywall_flag_marks_preview(preview_text):
    html = build_short_article(preview_text) + build_json_ld(isAccessibleForFree=False)
    assert get_interstitial_reason(html) == PREVIEW_ONLY


def test_longer_json_ld_body_marks_preview(preview_text):
    html = build_short_article(preview_text) + build_json_ld(articleBody=preview_text * 40)
    assert get_interstitial_reason(html) == PREVIEW_ONLY


def test_loading_skeleton_marks_preview(preview_text):
    html = f"{build_short_article(preview_text)}<div class=skeleton></div>{SCRIPT}"
    assert get_interstitial_reason(html) == PREVIEW_ONLY


def test_equal_json_ld_body_is_not_a_preview(preview_text):
    html = build_short_article(preview_text) + build_json_ld(articleBody=preview_text)
    assert get_interstitial_reason(html) == ""


def test_complete_paid_article_is_extracted():
    assert extract_markdown(
        PARAGRAPHS + build_json_ld(isAccessibleForFree=False)
    ) == extract_markdown(PARAGRAPHS)


def test_login_page_is_detected():
    form = "<form><input name=user><input type=password><button>Entrar</button></form>"
    assert get_interstitial_reason(f"<h1>Iniciar sesión</h1>{form}") == LOGIN_REQUIRED
    assert get_interstitial_reason(PARAGRAPHS + form) == ""


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        (f"<p>Wir öffnen um neun.</p><div id=map></div>{SCRIPT}", "um neun"),
        (f"<p>本馆周一闭馆。</p><div id=map></div>{SCRIPT}", "周一闭馆"),
        (f"<pre>pip install sand</pre><div id=app></div>{SCRIPT}", "pip install sand"),
        (
            "<title>404 Not Found - Glossary</title><article><p>"
            "The server has no such page.</p></article>",
            "no such page",
        ),
        ("<h1>Release 2.1</h1><p>Mends the tide table.</p>", "tide table"),
        ("<p>Порт закрыт по понедельникам.</p>", "Порт закрыт"),
        ("<p>営業時間は九時からです。</p>", "九時から"),
        ("<h1>Our harbour</h1><p>Watch the tide come in.</p><iframe src=/film></iframe>", "Watch"),
    ],
)
def test_short_page_is_extracted(html, expected):
    assert expected in extract_markdown(html)


@pytest.mark.parametrize(
    ("headline", "text", "expected"),
    [
        ("Can a berth be booked for one night?", "The office does not say.", ""),
        ("Welcome to the harbour office's portal", "Please sign in to go on.", LOGIN_REQUIRED),
        ("Bienvenido al portal de la oficina del puerto", "Usuario", LOGIN_REQUIRED),
        ("Iniciar sesión", "Escriba su clave.", LOGIN_REQUIRED),
    ],
)
def test_short_post_differs_from_login_page(headline, text, expected):
    form = "<form><input name=user><input type=password></form>"
    assert get_interstitial_reason(f"<h1>{headline}</h1><p>{text}</p>{form}") == expected
