"""`fetch --json` returns every visible character in order, or a note says what changed."""

import csv
import io
import json
import random

import pytest

from providers._lib.extractors import dispatch
from providers._lib.models.provider_types import Response
from providers._lib.security.sanitize import sanitize_text
from tests.support.clients import run_cli
from tests.support.html_builders import URL

LINE_ENDINGS = ["\n", "\r\n", "\r", "\f", "\v", "\x85", "\x1e", "\n\f\n", "\r\r\n"]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16"]
TOKENS = [
    *("1", "20", "3.5", "-7", "0x1F", "µg", "10⁶", "naïve", "潮汐", "😀", "&amp;", "&section"),
    *("SUSPICIOUS", "SUSPICIOUS_PATTERNS", "%PDF-1.7", "<!--", "-->", "<b>", "a[i](x)"),
    *("`", "```", "#", "|", "\\n", "\\u00e9", "~~"),
]
BASE64_VALUE = "data:image/png;base64," + "QUJD" * 100


def generate_rows(rng):
    return [rng.choices(TOKENS, k=rng.randint(1, 6)) for _ in range(rng.choice([1, 5, 200]))]


def generate_plain_text(rng):
    return "text/plain", "\n".join(" ".join(row) for row in generate_rows(rng))


def generate_csv(rng):
    output = io.StringIO()
    delimiter = rng.choice(",;\t\x1f")
    csv.writer(output, delimiter=delimiter, lineterminator="\n").writerows(generate_rows(rng))
    return "text/csv", output.getvalue()


def generate_json(rng):
    records = [{"id": index, "values": row} for index, row in enumerate(generate_rows(rng))]
    return "application/json", json.dumps(records, indent=1, ensure_ascii=rng.random() < 0.3)


def generate_source_code(rng):
    lines = (f"{'    ' * rng.randrange(3)}x = {' + '.join(row)}" for row in generate_rows(rng))
    return rng.choice(["text/x-python", "application/javascript"]), "\n".join(lines)


def serve_documents(env, documents):
    """Serve each (media_type, body) pair, and return the URLs."""

    def handle_request(request):
        media_type, body = documents[int(request.path[1:])]
        return 200, body, {"Content-Type": media_type}

    env.update_config(allowPrivateNetwork=True)
    server = env.start_fake_server(handle_request)
    return [f"{server.url}/{index}" for index in range(len(documents))]


def fetch_json(urls, *flags):
    completed = run_cli("fetch", *urls, "--json", *flags)
    assert completed.returncode == 0, completed.stdout
    return [json.loads(line) for line in completed.stdout.splitlines()]


@pytest.mark.parametrize("generate", [generate_plain_text, generate_csv, generate_source_code])
def test_text_tokens_are_preserved(env, generate):
    rng = random.Random(generate.__name__)
    sources, documents = [], []
    for _ in range(60):
        media_type, text = generate(rng)
        sources.append(text.replace("\n", rng.choice(LINE_ENDINGS)))
        documents.append((media_type, sources[-1].encode(rng.choice(ENCODINGS))))
    for source, page in zip(sources, fetch_json(serve_documents(env, documents)), strict=True):
        assert page["markdown"].split() == source.split()
        assert "notes" not in page


def test_json_is_unchanged_or_has_note(env):
    rng = random.Random(1)
    sources = [generate_json(rng)[1].replace("\n", rng.choice(LINE_ENDINGS[:3])) for _ in range(60)]
    documents = [("application/json", text.encode(rng.choice(ENCODINGS))) for text in sources]
    urls = serve_documents(env, documents)
    pages = zip(sources, fetch_json(urls), fetch_json(urls, "--full"), strict=True)
    for source, page, full_page in pages:
        assert (page["markdown"].split() == source.split()) == ("notes" not in page)
        assert json.loads(full_page["markdown"]) == json.loads(source)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("id,qty\r1,20\r3,40", "id,qty\n1,20\n3,40"),
        ("a\n\f\nb", "a\n\nb"),
        ("1\x1f20\x1e3\x1f40", "1\t20\n3\t40"),
        ("35=D\x0149=X\x00-1", "35=D 49=X -1"),
        ("\x1b[1mbold", "[1mbold"),
    ],
)
def test_separators_become_whitespace(text, expected):
    assert sanitize_text(text) == expected


def test_removed_control_characters_are_reported(env):
    (page,) = fetch_json(serve_documents(env, [("text/plain", "a\u202eb".encode())]))
    assert page["markdown"] == "ab"
    assert "Control characters" in page["notes"][0]


@pytest.mark.parametrize("padding", ["", "x " * 1000])
def test_base64_is_omitted_unless_full(env, padding):
    body = json.dumps({"image": BASE64_VALUE, "padding": padding}).encode()
    urls = serve_documents(env, [("application/json", body)])
    (page,), (full_page,) = fetch_json(urls), fetch_json(urls, "--full")
    assert BASE64_VALUE not in page["markdown"]
    assert "1 long base64 value" in page["notes"][-1]
    assert json.loads(full_page["markdown"])["image"] == BASE64_VALUE
    assert "notes" not in full_page


@pytest.mark.parametrize(
    "text",
    [
        "A file starts with %PDF-1.7 and ends with a trailer.",
        "%PDF-1.7 is the first line of a file.",
        "A minimal file:\n\n%PDF-1.4\n1 0 obj\n<< >>\nendobj\n%%EOF\n\nSave it as a.pdf.",
    ],
)
def test_text_that_quotes_pdf_header_is_text(env, text):
    (page,) = fetch_json(serve_documents(env, [("text/plain", text.encode())]))
    assert page["markdown"] == text


def test_unprintable_json_escapes_are_kept():
    source = r'["\u0085", "\ud800", "\\u00e9", "\u00e9\ud83d\ude00"]'
    page = dispatch.extract_page(
        Response(200, {"content-type": "application/json"}, source.encode(), URL)
    )
    assert page.markdown == r'["\u0085", "\ud800", "\\u00e9", "é😀"]'
