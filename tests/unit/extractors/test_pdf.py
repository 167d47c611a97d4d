"""PDFs: written by reportlab, rewritten by pikepdf, or by hand where no library writes them."""

import io
import json
import runpy
import subprocess
import sys
import zlib
from statistics import fmean

import pytest

from providers._kit import PageFailed
from providers._lib.extractors.pdf import filters
from providers._lib.extractors.pdf.extractor import read_pdf
from providers._lib.util.deadline import Deadline
from tests.support import ROOT
from tests.support.html_builders import require_shared_data

HELVETICA = b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>"
LINES = (
    "High water comes twice a day, and the harbour office pub-",
    "lishes the times each spring.",
)


def by_hand(content, font=HELVETICA, *more, fields=b""):
    """One page and no cross-reference table. Further objects are numbered from 6."""
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R 2 0 R]/Resources<</Font<</F 5 0 R>>/XObject<</X 6 0 R>>>>>>",
        b"<</Type/Page/Contents 4 0 R>>",
        stream(content, fields),
        font,
        *more,
    ]
    return b"%PDF-1.4\n" + b"".join(
        b"%d 0 obj\n%s\nendobj\n" % one for one in enumerate(objects, 1)
    )


def stream(data, fields=b""):
    return b"<<%s/Length %d>>stream\n%s\nendstream" % (fields, len(data), data)


def shown(operators):
    return b"BT /F 10 Tf 50 700 Td " + operators + b" ET"


def text_of(data):
    return read_pdf(data, "").markdown


def written(pages=3, font="Helvetica", lines=LINES):
    canvas = pytest.importorskip("reportlab.pdfgen.canvas")
    file = io.BytesIO()
    sheet = canvas.Canvas(file, invariant=True)
    sheet.setTitle("Tide tables")
    for number in range(1, pages + 1):
        sheet.bookmarkPage(f"p{number}")
        sheet.addOutlineEntry(f"Basin {number}", f"p{number}")
        sheet.setFont(font, 12)
        sheet.drawString(50, 800, f"Basin {number}")
        for place, line in enumerate(lines):
            sheet.drawString(50, 760 - 14 * place, line)
        sheet.drawString(50, 600, f"Gauge g{number}x reads low.")
        sheet.showPage()
    sheet.save()
    return file.getvalue()


def rewritten(data, bundled=True, **encryption):
    pikepdf = pytest.importorskip("pikepdf")
    file, modes = io.BytesIO(), pikepdf.ObjectStreamMode
    pikepdf.open(io.BytesIO(data)).save(
        file,
        object_stream_mode=modes.generate if bundled else modes.disable,
        encryption=pikepdf.Encryption(owner="secret", **encryption) if encryption else None,
    )
    return file.getvalue()


def test_paragraphs_pages_title_and_outline():
    page = read_pdf(written(), "")
    assert page.title == "Tide tables" and not page.lacks
    assert page.markdown.split("\n\n")[4:8] == [
        "[page 2]",
        "## Basin 2",
        "High water comes twice a day, and the harbour office publishes the times each spring.",
        "Gauge g2x reads low.",
    ]


@pytest.mark.parametrize("bundled", [False, True])
@pytest.mark.parametrize(
    "encryption",
    [{}, {"R": 4}, {"R": 6}, *({"R": one, "aes": False, "metadata": False} for one in (2, 3, 4))],
)
def test_object_streams_and_the_empty_password(bundled, encryption):
    data, plain = rewritten(written(), bundled, **encryption), read_pdf(written(), "")
    assert read_pdf(data, "")[:2] == plain[:2]
    assert text_of(data.replace(b"startxref", b"lost here")) == plain.markdown


@pytest.mark.parametrize("revision", [4, 6])
def test_a_file_that_needs_a_password_says_so(revision):
    with pytest.raises(PageFailed, match="needs a password"):
        text_of(rewritten(written(), R=revision, user="tide"))


def test_offsets_that_have_all_moved():
    data = written()
    assert text_of(data.replace(b"1 0 obj", b"% padding\n1 0 obj", 1)) == text_of(data)


@pytest.mark.parametrize(
    ("font", "words"),
    [
        ("STSong-Light", "潮汐每天涨落两次"),
        ("HeiseiMin-W3", "潮は一日に二度満ちる"),
        ("HYSMyeongJo-Medium", "조석표"),
    ],
)
def test_predefined_cmaps(font, words):
    fonts = pytest.importorskip("reportlab.pdfbase.cidfonts")
    pytest.importorskip("reportlab.pdfbase.pdfmetrics").registerFont(fonts.UnicodeCIDFont(font))
    assert words in text_of(written(1, font, [words]))


def composite(encoding, ordering=b"GB1", fields=b""):
    inner = b"<</Subtype/CIDFontType0/CIDSystemInfo<</Ordering(%s)>>>>" % ordering
    return b"<</Subtype/Type0/Encoding/%s/DescendantFonts[%s]%s>>" % (encoding, inner, fields)


def test_fonts_with_no_unicode_map():
    codes = b"<%s> Tj" % "潮汐 tide".encode("gbk").hex().encode()
    assert text_of(by_hand(shown(codes), composite(b"GBK-EUC-H"))) == "潮汐 tide"
    assert text_of(by_hand(shown(b"<03AC03AD0022> Tj"), composite(b"Identity-H"))) == "啊阿A"


def test_radicals_become_the_ideographs_that_they_look_like():
    cmap = stream(b"1 beginbfrange <0001> <0003> [<2F24> <2EDB> <6D6A>] endbfrange")
    font = composite(b"Identity-H", b"Identity", b"/ToUnicode 6 0 R")
    assert text_of(by_hand(shown(b"<000100020003> Tj"), font, cmap)) == "大风浪"


@pytest.mark.parametrize(
    ("operators", "expected"),
    [
        (b"[(Hi)20(gh)-300(water)] TJ", "High water"),
        (b"(Hi) Tj 9.44 0 Td (gh) Tj 15 0 Td (water) Tj", "High water"),
        (b"(Tide) Tj 0.3 0 Td (Tide) Tj", "Tide"),
        (b"(10) Tj /F 7 Tf 4 Ts (3) Tj", "10^3"),
        (rb"(a \(b\) (c) \101) Tj", "a (b) (c) A"),
        (b"12 TL (One) Tj (Two) '", "One\nTwo"),
        (b"(Tide) Tj ET BI /W 1 ID \x00(\xff) Tj EI BT", "Tide"),
        (b"(# not a heading) Tj", "\\# not a heading"),
    ],
)
def test_placing_text(operators, expected):
    assert text_of(by_hand(shown(operators))) == expected


def test_differences_and_a_form_that_draws_itself():
    font = b"<</Subtype/Type1/Encoding<</Differences[1/fi/eacute/uni03A9]>>>>"
    form = stream(shown(b"(\1n\2 \3) Tj") + b" /X Do", b"/Subtype/Form")
    assert text_of(by_hand(b"/X Do", font, form)) == "finé Ω"


def test_the_older_filters():
    assert filters.undo("LZWDecode", bytes.fromhex("800B6050220C0C8501"), {}) == b"-----A---B"
    assert filters.undo("RunLengthDecode", b"\x01ab\xfec\x80", {}) == b"abccc"
    assert filters.undo("ASCIIHexDecode", b"61 6>", {}) == b"a`"


SHIFTED = bytes(
    code - 29 for code in b"the tide carries fine sand along the coast " * 2 if code > 96
)
HEBREW = stream(b"1 beginbfrange <61> <7A> <05D0> endbfrange")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (by_hand(b"500 0 0 700 0 0 cm /X Do", HELVETICA, stream(b"", b"/Subtype/Image")), "scan"),
        (by_hand(shown(b"<00010002> Tj"), composite(b"Identity-H", b"Identity")), "fonts"),
        (by_hand(shown(b"(%s) Tj " % SHIFTED * 9)), "fonts"),
        (
            by_hand(shown(b"(abc def) Tj"), b"<</Subtype/Type1/ToUnicode 6 0 R>>", HEBREW),
            "right to",
        ),
        (by_hand(zlib.compress(bytes(30_000_000)), fields=b"/Filter/FlateDecode"), "inflates"),
        (b"%PDF-1.7 1 0 obj " + b"[" * 100_000, "damaged"),
    ],
    ids=["scan", "unmapped", "shifted", "hebrew", "bomb", "nested"],
)
def test_garbage_is_a_failure_with_its_cause(data, cause):
    with pytest.raises(PageFailed, match=cause):
        text_of(data)


def test_out_of_time_it_returns_the_pages_that_it_has():
    data, asked = written(200), iter(range(10**6))
    with Deadline(60, is_wanted=lambda: next(asked) < 900).activate():
        page = read_pdf(data, "")
    assert "of 200 pages were read, as time ran out" in page.lacks and "g1x" in page.markdown


def test_query_and_fragment_work_as_on_any_page(env):
    env.update_config(allowPrivateNetwork=True)
    data = written(120) + b"%" + bytes(12_000_000)
    url = env.start_fake_server(
        lambda request: (200, data, {"Content-Type": "application/pdf"})
    ).url
    assert (
        ", page 77, in Basin 77]\nGauge g77x" in env.create_client().fetch(url, query="g77x").text
    )
    assert (
        "\n\n[page 9]\n\n## Basin 9"
        in env.create_client().fetch(f"{url}/#page=9&zoom=50").text[:300]
    )


MUTATE = """
import random, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (500 * 10**6,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from providers._lib.models.errors import PageFailed
from providers._lib.extractors.pdf.extractor import read_pdf
rng, read = random.Random(int(sys.argv[1])), 0
files = [open(path, "rb").read() for path in sys.argv[2:]]
odd = [b"-1", b"99999999999", b"0", b"[", b"<<", b"(", b"/N", b"2 0 R", b"null", b"1e9", b"9" * 400]
for _ in range(600):
    words = rng.choice(files).split(b" ")
    for at in rng.sample(range(len(words)), rng.randint(1, 5)):
        words[at] = rng.choice([*odd, rng.choice(words), rng.randbytes(3)])
    try:
        read += bool(read_pdf(b" ".join(words), "").markdown)
    except PageFailed:
        pass
print(read)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it caps memory and time with setrlimit")
def test_mutated_files_are_read_or_refused(tmp_path):
    cmap = stream(
        b"1 beginbfrange <0001> <0003> <6D6A> endbfrange 1 beginbfchar <04> <41> endbfchar"
    )
    font = composite(b"Identity-H", fields=b" /ToUnicode 6 0 R /W [ 1 3 500 4 [ 250 ] ]")
    plain = by_hand(b"q 1 0 0 1 0 0 cm 2 Tc 90 Tz " + shown(b"[ (a) -300 <0002> ] TJ"), font, cmap)
    files = (plain, written(), rewritten(written()), rewritten(written(), False, R=4))
    paths = [tmp_path / f"{number}.pdf" for number in range(len(files))]
    for path, data in zip(paths, files, strict=True):
        path.write_bytes(data)
    command = [sys.executable, "-c", MUTATE, "1", *paths]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert not done.stderr and int(done.stdout) > 200


def test_real_files_against_pdfium():
    folder = require_shared_data("pdfs")
    f1, scores = runpy.run_path(str(folder / "score.py"))["f1"], []
    for entry in json.loads((folder / "index.json").read_bytes())["files"]:
        if entry["language"] != "ar":
            reference = (folder / f"{entry['id']}.txt").read_text(encoding="utf-8")
            scores.append(f1(text_of((folder / f"{entry['id']}.pdf").read_bytes()), reference))
    assert fmean(scores) >= 0.99


def in_columns(*rows):
    """Cells are 120 points apart."""
    return by_hand(
        b"\n".join(
            b"BT /F 10 Tf %d %d Td (%s) Tj ET" % (50 + 120 * column, 700 - 14 * row, cell)
            for row, cells in enumerate(rows)
            for column, cell in enumerate(cells.split(b";"))
            if cell
        )
    )


def test_cells_in_columns_are_a_table_with_its_empty_and_wrapped_cells():
    data = in_columns(b"Port;Depth;Note", b"Leith;9.5;Locked at", b";;low water", b"Oban;;a|b")
    assert text_of(data).split("\n") == [
        "| Port | Depth | Note |",
        "| --- | --- | --- |",
        "| Leith | 9.5 | Locked at low water |",
        "| Oban |  | a\\|b |",
    ]


@pytest.mark.parametrize(
    "rows",
    [
        (b"Wick;4.0", b"Leith;9.5", b"Oban;7.1"),
        (b"ebb;falling water", b"flood;rising water", b"slack;still water"),
        (b"Port;Depth", b"Leith;9.5"),
        (b"A heading that spans two of the columns;;Tugs", b"Port;Pier;Day", b"a;b;1", b"c;d;2"),
    ],
)
def test_lines_stay_lines_where_no_row_is_surely_the_header(rows):
    text = text_of(in_columns(*rows))
    assert "|" not in text and text.endswith(rows[-1].decode().replace(";", "  "))


def test_an_unmapped_bullet_begins_an_item():
    item = b"The harbour office publishes the times of high water each spring"
    text = text_of(in_columns(b"\\001 " + item, b"\\001 " + item + b" \\001"))
    assert text == f"• {item.decode()}\n• {item.decode()} \ufffd"


def test_a_lost_page_is_named_and_the_next_keeps_its_number():
    data = by_hand(shown(b"(Tide) Tj"), HELVETICA, b"<</Type/Page/Contents 4 0 R>>")
    page = read_pdf(data.replace(b"3 0 R 2 0 R", b"3 0 R 99 0 R 6 0 R"), "")
    assert page.lacks == "page 2 has damaged data"
    assert page.markdown.endswith("[page 3]\n\nTide")


def test_nodes_that_all_hold_each_other_take_bounded_work():
    nodes = b"[" + b"<</Kids 6 0 R>>" * 30_000 + b"]"
    data = by_hand(shown(b"(Tide) Tj"), HELVETICA, nodes)
    assert text_of(data.replace(b"3 0 R 2 0 R", b"3 0 R <</Kids 6 0 R>>")) == "Tide"
