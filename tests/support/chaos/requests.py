"""The fault run's calls, each with what must hold of its reply."""

import json
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

from ..environment import wait_until
from .faults import healthy_for

DEADLINE_SECONDS = 5
CHILDREN = 3
SECRET = "STORMKEY"  # part of every key and token
TOKENS = {"capped": f"capped-{SECRET}-1", "open": f"open-{SECRET}-2"}
ON_STDIO = {"search": 12, "queries": 2, "topic": 2, "content": 1, "pages": 1}
OVER_HTTP = {"searxng": 5, "tavily": 5, "several": 2, "extract": 1}
GIVEN_UP = {"cancel": 0.3, "hang_up": 0.3}

DENIAL_CAUSE_BY_STATUS = {429: "monthlyLimit", 503: "ledger is locked or unwritable"}


class CappedError(Exception):
    pass


class Call:
    """Each kind is a method. Those over HTTP return how much they count towards a client's cap."""

    def __init__(self, web, number, client):
        self.web, self.number, self.client = web, number, client
        self.query, self.urls = f"storm n{number}x", web.urls(number)
        self.began = time.monotonic()

    def found(self, reply):
        assert reply.ok and self.urls[0] in reply.text, reply.text
        return reply.text

    def search(self, host):
        self.found(host.search(self.query))

    def queries(self, host):
        self.found(host.search(self.query, queries=[f"{self.query} ebb", f"{self.query} flood"]))

    def topic(self, host):
        reply = host.search(self.query, topic=("scholar", "code")[self.number // 2 % 2])
        assert reply.ok and "High water" in reply.text, reply.text

    def content(self, host):
        providers = [healthy_for(self.number)]  # which sends no content of its own
        reply = host.search(f"{self.query} sand", needContent=True, providers=providers)
        assert "fine sand" in self.found(reply), reply.text

    def pages(self, host):
        reply = host.fetch(self.urls[1], urls=[self.urls[0], self.urls[2]])
        assert "fine sand" in self.found(reply), reply.text

    @property
    def unwanted(self):
        first, *more = (f"{self.query} unwanted {place}" for place in range(CHILDREN))
        return {"query": first, "queries": more, "providers": [healthy_for(self.number)]}

    def cancel(self, host):
        request_id = host.start("tools/call", {"name": "web_search", "arguments": self.unwanted})
        self.wait_for_children()
        notice = {"jsonrpc": "2.0", "method": "notifications/cancelled"}
        host.write({**notice, "params": {"requestId": request_id}})
        host.request("ping")  # which is read after the notice
        self.web.given_up.add(self.number)

    def hang_up(self, served):
        with closing(HTTPConnection("127.0.0.1", served.port)) as line:
            line.request("POST", f"/t/{TOKENS['open']}/search", json.dumps(self.unwanted))
            self.wait_for_children()
        self.web.given_up.add(self.number)

    def wait_for_children(self):
        wait_until(lambda: self.web.waiting[self.number] >= CHILDREN)

    def send(self, served, path, body=None):
        with closing(HTTPConnection("127.0.0.1", served.port, timeout=40)) as line:
            target = f"/t/{TOKENS[self.client]}{path}"
            line.request("POST" if body else "GET", target, body and json.dumps(body))
            reply = line.getresponse()
            text = reply.read().decode()
        assert SECRET not in text and served.token not in text
        data = json.loads(text)
        if reply.status in DENIAL_CAUSE_BY_STATUS and self.client == "capped":
            assert DENIAL_CAUSE_BY_STATUS[reply.status] in text
            assert self.number not in self.web.asked
            raise CappedError
        assert reply.status == 200, text
        return data

    def lists_first_page(self, data):
        assert self.urls[0] in [row["url"] for row in data["results"]], data

    def searxng(self, served):
        self.lists_first_page(self.send(served, "/searxng?" + urlencode({"q": self.query})))
        return 1

    def tavily(self, served):
        self.lists_first_page(self.send(served, "/tavily/search", {"query": self.query}))
        return 1

    def several(self, served):
        body = {"query": self.query, "queries": [f"{self.query} ebb"]}
        assert self.urls[0] in json.dumps(self.send(served, "/search", body))
        return 2

    def extract(self, served):
        data = self.send(served, "/tavily/extract", {"urls": self.urls})
        self.lists_first_page(data)
        assert sorted(row["url"] for row in data["results"] + data["failed_results"]) == self.urls
        return len(self.urls)
