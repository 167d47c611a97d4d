"""The fault run's providers and sites. A fault follows from the seed and the call's number."""

import random
import re
import threading
import zlib
from collections import Counter

from .. import fake_server, services
from ..environment import wait_until
from ..html_builders import PARAGRAPHS

FREE, TOPICAL = ("searxng", "duckduckgo"), ("crossref", "arxiv", "github")
CAPPED, PRICED = ("doubao", "tavily", "deepseek"), "serper"
METERED = (*CAPPED, PRICED)
BROKEN = [
    (500, {}),
    (503, "busy"),
    "{ garbage",
    fake_server.reset_connection,
    fake_server.send_garbage,
    fake_server.hang,
    fake_server.send_slowly,
]
REFUSED = [(429, {}, {"Retry-After": "1"}), (402, {}, {"Retry-After": "2"}), (400, {})]
PAGE = f"<title>Tides</title>{PARAGRAPHS}"


def number_in(request):
    return int(re.search(r"n(\d+)x", request.target + request.body.decode())[1])


def healthy_for(number):
    return FREE[number % 2]


def endless(handler):
    handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n<!--")
    while True:
        handler.wfile.write(b"tide " * 20_000)


def large_pdf(pages):
    lines = b"".join(b"(Gauge %d reads low at the spring tide.) Tj T* " % n for n in range(50))
    packed = zlib.compress(b"BT /F 10 Tf 12 TL 50 750 Td %s ET" % lines)
    kids = b" ".join(b"%d 0 R" % (5 + n) for n in range(pages))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%s]/Resources<</Font<</F 3 0 R>>>>>>" % kids,
        b"<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(packed), packed),
        *[b"<</Type/Page/Contents 4 0 R>>"] * pages,
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % one for one in enumerate(objects, 1))
    return 200, b"%PDF-1.4\n" + body, {"Content-Type": "application/pdf"}


class Web:
    """For each number, one free source and the first page are healthy."""

    def __init__(self, env, seed, bill):
        self.seed, self.bill, self.lock = seed, bill, threading.Lock()
        self.asked, self.waiting, self.served = set(), Counter(), Counter()
        self.given_up, self.pursued = set(), []
        self.bad_pages = {
            "hanging": fake_server.hang,
            "dripping": fake_server.send_slowly,
            "reset": fake_server.reset_connection,
            "endless": endless,
            "PDF": large_pdf(300),
        }
        self.site = env.start_fake_server(self.page)
        self.site.recording = False

    def urls(self, number):
        return [f"{self.site.url}/n{number}x/page{place}" for place in range(3)]

    def hits(self, request):
        pairs = zip(services.make_hits(3), self.urls(number_in(request)), strict=True)
        return [hit._replace(url=url) for hit, url in pairs]

    def vendor(self, name):
        def answer(request):
            number = number_in(request)
            self.asked.add(number)
            if b"unwanted" in request.target.encode() + request.body:
                return self.fail_once_given_up(number)
            rng = random.Random(f"{self.seed} {number} {name}")
            reply = services.make_handler(name, self.hits)(request)
            is_billed = name in METERED
            if name != healthy_for(number) and rng.random() < 0.2:
                reply = rng.choice(BROKEN + (REFUSED if is_billed else []))
                if isinstance(reply, tuple):
                    # Any call but a plain error may be charged.
                    reply, is_billed = (reply[0], {"error": request.key}, *reply[2:]), False
            elif rng.random() < 0.05 and not isinstance(reply, tuple):
                reply = fake_server.respond_then_close(reply)
            if is_billed:
                self.bill(name, number)
            return reply

        return answer

    def page(self, request):
        number, rng = number_in(request), random.Random(f"{self.seed} {request.path}")
        self.asked.add(number)
        if request.path.endswith("page0") or rng.random() < 0.8:
            return PAGE
        (fault,) = rng.choices(list(self.bad_pages), weights=(3, 3, 3, 1, 1))
        with self.lock:
            self.served[fault] += 1
        return self.bad_pages[fault]

    def fail_once_given_up(self, number):
        """A call that is still wanted would ask again after this error."""
        with self.lock:
            self.waiting[number] += 1
        if number in self.given_up:
            self.pursued.append(number)
        wait_until(lambda: number in self.given_up)
        return 500, {}
