"""Answers kept per byte, and page reading beside trafilatura."""

import json
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product
from statistics import fmean, median

from measure import VENV, Corpus, as_pdf, megabytes, pdf_of, seconds, table

from tests.support import ROOT, SHARED, answer_recall, read_shared_bytes
from tests.support.clients import COMMAND
from tests.support.services import make_hits

# The same job as `fetch --json`: download each URL, extract Markdown, print a line.
TRAFILATURA = """
import json, sys, urllib.request, trafilatura
for url in sys.argv[1:]:
    page = urllib.request.urlopen(url).read().decode(errors="replace")
    markdown = trafilatura.extract(page, output_format="markdown", include_tables=True)
    print(json.dumps({"markdown": markdown}))
"""
PYPDF = """
import io, json, sys, urllib.request, pypdf
for url in sys.argv[1:]:
    pages = pypdf.PdfReader(io.BytesIO(urllib.request.urlopen(url).read())).pages
    print(json.dumps({"markdown": "\\n".join(page.extract_text() for page in pages)}))
"""
DEFUDDLE = """
import { parseHTML } from 'linkedom';
import { Defuddle } from 'defuddle/node';
for (const url of process.argv.slice(1)) {
  const { document } = parseHTML(await (await fetch(url)).text());
  const page = await Defuddle(document, url, { markdown: true, useAsync: false });
  console.log(JSON.stringify({ markdown: `${page.title}\\n\\n${page.content}` }));
}
"""


def excerpts(env):
    def row(name, replies):
        sizes = [len(text.encode()) for _, text in replies]
        return (
            name,
            len(replies),
            fmean(kept for kept, _ in replies) * 100,
            fmean(sizes),
            max(sizes),
        )

    rows = [
        row(name, answer_recall.run_real_questions(env, env.start_stdio_server(), questions))
        for name, questions in answer_recall.load_real_questions().items()
    ]
    measures = {
        "search": answer_recall.run_search_questions,
        "page": partial(answer_recall.run_page_questions, max_chars=0),
        "page in 3,000": answer_recall.run_page_questions,
    }
    for (name, measure), language in product(measures.items(), ("en", "zh")):
        replies = measure(env, env.start_stdio_server(), language)
        rows.append(
            row(f"XQuAD {name}, {language}", [(one in text, text) for one, text in replies])
        )
    table(("Set", "questions", "% kept", "mean bytes", "most bytes"), rows)


def several(env):
    """Four queries against a provider that takes a second."""
    env.add_fake_provider(
        "doubao", found=lambda request: time.sleep(1) or make_hits(10), monthlyLimit=None
    )
    host, (first, *more) = env.start_stdio_server(), ("tides", "dunes", "gulls", "wrecks")
    together = seconds(partial(host.search, first, queries=more))
    apart = sum(seconds(host.search, f"{query} today") for query in (first, *more))
    table(("Four queries", "seconds"), [("one call", together), ("four calls", apart)])


def cpu_and_lines(command):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    lines = subprocess.run(command, capture_output=True, cwd=VENV).stdout.splitlines()
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, [
        json.loads(line) for line in lines
    ]


def pages(env):
    sys.path.insert(0, str(SHARED / "pages"))
    import score

    truth = score.load_truth()
    bodies = {f"/{name}": read_shared_bytes(f"pages/{name}.html.gz") for name in truth}
    site = env.start_fake_server(lambda request: bodies[request.path])
    env.update_config(allowPrivateNetwork=["127.0.0.1"])
    readers = {
        "polysearch": [*COMMAND, "fetch", "--json"],
        "trafilatura": [sys.executable, "-c", TRAFILATURA],
    }
    runs = [
        {
            name: cpu_and_lines([*command, *(site.url + path for path in bodies)])
            for name, command in readers.items()
        }
        for _ in range(7)
    ]
    rows = []
    for name in readers:
        found = {
            page: line.get("markdown") for page, line in zip(truth, runs[0][name][1], strict=True)
        }
        scores = score.summarise(score.score_all(found, truth), truth)
        speed = median(one["trafilatura"][0] / one[name][0] for one in runs)
        rows.append(
            (
                name,
                *(kind.f1 for kind in scores.values()),
                median(one[name][0] for one in runs) * 1000 / len(truth),
                speed,
            )
        )
    table(("F1", *scores, "CPU ms a page", "times quicker"), rows)


def pdfs(env):
    f1 = runpy.run_path(str(SHARED / "pdfs/score.py"))["f1"]
    files = json.loads((SHARED / "pdfs/index.json").read_bytes())["files"]
    files = [one for one in files if one["language"] != "ar"]  # refused on purpose
    site = env.start_fake_server(
        lambda request: as_pdf((SHARED / f"pdfs{request.path}.pdf").read_bytes())
    )
    env.update_config(allowPrivateNetwork=["127.0.0.1"])
    readers = {"polysearch": [*COMMAND, "fetch", "--json"], "pypdf": [sys.executable, "-c", PYPDF]}
    references = [(SHARED / f"pdfs/{one['id']}.txt").read_text(encoding="utf-8") for one in files]
    urls, rows = [f"{site.url}/{one['id']}" for one in files], []
    runs = [{name: cpu_and_lines([*one, *urls]) for name, one in readers.items()} for _ in range(3)]
    for name in readers:
        texts = [line.get("markdown", "") for line in runs[0][name][1]]
        cpu = median(one[name][0] for one in runs) * 1000 / sum(one["pages"] for one in files)
        share = median(one[name][0] / one["pypdf"][0] for one in runs)
        rows.append((name, f"{fmean(map(f1, texts, references)):.4f}", cpu, share))
    table(("", "mean F1", "CPU ms a page", "share of pypdf's"), rows)
    long_pdf(env)


def long_pdf(env):
    """250 full pages with a query, while searches go on."""
    corpus, pdf = Corpus(90), pdf_of(250)
    env.add_fake_provider("doubao", monthlyLimit=None)
    site, host = env.start_fake_server(lambda request: as_pdf(pdf)), env.start_stdio_server()
    host.search("warm")
    with ThreadPoolExecutor(1) as pool:
        reading, searches = pool.submit(seconds, partial(host.fetch, site.url, query="Tesla")), []
        while not reading.done():
            searches.append(seconds(host.search, corpus.query(len(searches))))
            time.sleep(0.05)
    row = (reading.result(), megabytes(host.process, "VmHWM"), len(searches), max(searches) * 1000)
    table(("250 pages, seconds", "peak MB", "searches meanwhile", "slowest, ms"), [row])


def fidelity_figures(*arguments):
    scorer = [sys.executable, SHARED / "fidelity/score.py", "--json", *arguments]
    return json.loads(subprocess.run(scorer, capture_output=True, check=True).stdout)


def fidelity(env):
    names = [page["id"] for page in json.loads((SHARED / "fidelity/truth.json").read_bytes())]
    bodies = {f"/{name}": read_shared_bytes(f"fidelity/pages/{name}.html.gz") for name in names}
    site = env.start_fake_server(lambda request: bodies[request.path])
    peers = {
        "defuddle": ["node", "--input-type=module", "-e", DEFUDDLE],
        "trafilatura": [sys.executable, "-c", TRAFILATURA],
    }
    figures = {"polysearch": fidelity_figures(ROOT)}
    for peer, command in peers.items():
        _, lines = cpu_and_lines([*command, *(site.url + path for path in bodies)])
        with tempfile.NamedTemporaryFile("w") as file:
            texts = (line["markdown"] for line in lines)
            json.dump(dict(zip(names, texts, strict=True)), file)
            file.flush()
            figures[peer] = fidelity_figures("--markdown", file.name)
    rows = [
        (name, *(shown(of_one.get(name, "")) for of_one in figures.values()))
        for name in figures["polysearch"]
    ]
    table(("", *figures), rows)


def shown(figure):
    return f"{figure['share']:.1%}" if isinstance(figure, dict) else figure


SECTIONS = {work.__name__: work for work in (excerpts, several, pages, fidelity, pdfs)}
