"""A small real web on loopback: Debian's documentation packages, and a search engine over them.

Nothing of polysearch reads or ranks here, so its faults cannot hide in the index.
"""

import gzip
import io
import logging
import mimetypes
import os
import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from html.parser import HTMLParser
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

FOLDER = Path(__file__).with_name(".web")
INDEX = FOLDER / "index.sqlite"
PUBLIC_ADDRESS = "203.0.113.7"  # the fence sends it to loopback
RESULTS = 10
SNIPPET_CHARS = 300
SNIPPET_STEP = 40
HAN = "\u3400-\u9fff"
STOP_WORDS = re.compile(r"(?i)\b(?:a|an|the|of|in|to|for|is|do|does|what|which|how|i|and|or)\b")


class Site(NamedTuple):
    package: str
    address: str  # without the scheme
    path: str  # a folder or a file, under usr/share

    @property
    def root(self):
        return FOLDER / self.package / "usr/share" / self.path


SITES = (
    Site("python-pytest-doc", "docs.pytest.org/en/7.2.x/", "doc/python-pytest-doc/html"),
    Site("postfix-doc", "www.postfix.org/", "doc/postfix/html"),
    Site("libglib2.0-doc", "developer.gnome.org/glib/", "gtk-doc/html/glib"),
    Site("ffmpeg-doc", "ffmpeg.org/", "doc/ffmpeg/manual"),
    Site("valgrind", "valgrind.org/docs/manual/", "doc/valgrind/html"),
    Site("valgrind", "valgrind.org/docs/manual.pdf", "doc/valgrind/valgrind_manual.pdf.gz"),
    Site("bzip2-doc", "sourceware.org/bzip2/manual.pdf", "doc/bzip2/manual.pdf.gz"),
    Site("asymptote-doc", "asymptote.sourceforge.io/manual.pdf", "doc/asymptote/asymptote.pdf"),
    Site("kicad-doc-zh", "docs.kicad.org/6.0/zh/", "doc/kicad/help/zh"),
    Site("debian-faq-zh-cn", "www.debian.org/doc/faq/", "doc/debian/FAQ/zh-cn"),
    Site("debmake-doc", "www.debian.org/doc/debmake.pdf", "doc/debmake-doc/debmake-doc.zh-cn.pdf"),
)


def unpack(package):
    with tempfile.TemporaryDirectory(dir=FOLDER) as scratch:
        subprocess.run(["apt-get", "-qq", "download", package], cwd=scratch, check=True)
        unpacked = Path(scratch, "files")
        subprocess.run(["dpkg", "-x", next(Path(scratch).glob("*.deb")), unpacked], check=True)
        unpacked.rename(FOLDER / package)


def files():
    """Each page and PDF, by its address."""
    found = {}
    for site in SITES:
        if site.root.is_file():
            found[site.address] = site.root
        for path in sorted(site.root.rglob("*.html")):
            found[site.address + path.relative_to(site.root).as_posix()] = path
    return found


def contents(path):
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


class Words(HTMLParser):
    INLINE = ("a", "b", "i", "em", "strong", "span", "code", "tt", "var", "samp")

    def __init__(self, html):
        super().__init__()
        self.title, self.pieces, self.within = "", [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.within = tag
        self.pieces.append("" if tag in self.INLINE else " ")

    def handle_endtag(self, tag):
        self.handle_starttag(tag, ())
        self.within = ""

    def handle_data(self, data):
        if self.within == "title":
            self.title += data
        elif self.within not in ("script", "style"):
            self.pieces.append(data)


def title_and_text(path):
    if path.suffix == ".html":
        words = Words(contents(path).decode(errors="replace"))
        title, text = words.title, "".join(words.pieces)
    else:
        import pypdf

        logging.getLogger("pypdf").setLevel(logging.ERROR)
        pages = [page.extract_text() for page in pypdf.PdfReader(io.BytesIO(contents(path))).pages]
        title, text = "[PDF] " + pages[0].strip().partition("\n")[0], " ".join(pages)
    return " ".join(title.split()), " ".join(text.split())


def tokens(text):
    """Words, and for Chinese each pair of neighbouring characters."""
    return re.findall(f"(?=([{HAN}]{{2}}))", text) + re.findall(r"[a-z0-9_]+", text.lower())


def build_index():
    unfinished = INDEX.with_suffix(".new")
    unfinished.unlink(missing_ok=True)
    with closing(sqlite3.connect(unfinished)) as index, index:
        index.execute(
            "CREATE VIRTUAL TABLE pages USING fts5(head, body, address UNINDEXED, "
            "title UNINDEXED, text UNINDEXED, tokenize='porter ascii')"
        )
        for address, path in files().items():
            title, text = title_and_text(path)
            head, body = " ".join(tokens(f"{title} {address}")), " ".join(tokens(text))
            index.execute(
                "INSERT INTO pages VALUES (?,?,?,?,?)", (head, body, address, title, text)
            )
    unfinished.rename(INDEX)


def snippet(text, wanted):
    """The stretch with most of the query's words, the rarer counting for more."""
    lower = text.lower()
    worth = {word: len(word) / lower.count(word) ** 0.25 for word in wanted if word in lower}
    length = SNIPPET_CHARS // 2 if re.search(f"[{HAN}]", text[:500]) else SNIPPET_CHARS

    def held(start):
        first_part = lower[start : start + length // 2]  # what follows a match says most
        return sum(value for word, value in worth.items() if word in first_part)

    start = max(range(0, len(text) + 1, SNIPPET_STEP), key=held)
    start = text.rfind(" ", max(0, start - SNIPPET_STEP), start) + 1 or start
    return "... " * (start > 0) + text[start : start + length].rsplit(" ", 1)[0] + " ..."


def search(query):
    """Pages with every word come first, then those with any; each lot in the order of BM25."""
    sites = re.findall(r"site:(\S+)", query)
    wanted = list(dict.fromkeys(tokens(STOP_WORDS.sub(" ", re.sub(r"site:\S+", "", query)))))
    found = {}
    with closing(sqlite3.connect(INDEX)) as index:
        for operator in (" AND ", " OR ") if wanted else ():
            rows = index.execute(
                "SELECT address, title, text FROM pages WHERE pages MATCH ? AND instr(address, ?) "
                "ORDER BY bm25(pages, 4, 1) LIMIT ?",
                (operator.join(f'"{word}"' for word in wanted), "".join(sites[:1]), RESULTS),
            )
            found.update({address: (title, text) for address, title, text in rows})
    best = list(found.items())[:RESULTS]
    return [(address, title, snippet(text, wanted)) for address, (title, text) in best]


class Web:
    """The sites, and their engine as the world's SearXNG."""

    def __init__(self, env):
        FOLDER.mkdir(exist_ok=True)
        for site in SITES:
            if not (FOLDER / site.package).exists():
                unpack(site.package)
        if not INDEX.exists():
            build_index()
        self.files = files()
        hosts = {site.address.partition("/")[0] for site in SITES}
        os.environ["TEST_DNS"] = ",".join(f"{host}={PUBLIC_ADDRESS}" for host in hosts)
        self.port = env.start_fake_server(self.page).port
        env.add_fake_provider("searxng", self.results)

    def with_port(self, url):
        return re.sub(r"^(http://[^/:]+)(?::\d+)?", rf"\1:{self.port}", url)

    def page(self, request):
        address = request.headers["Host"].partition(":")[0] + unquote(request.path)
        if address not in self.files:
            return 404, "<title>Not found</title>"
        kind = mimetypes.guess_type(address)[0]
        return 200, contents(self.files[address]), {"Content-Type": kind}

    def results(self, request):
        return {
            "results": [
                {"url": self.with_port(f"http://{address}"), "title": title, "content": words}
                for address, title, words in search(request.params["q"])
            ]
        }
