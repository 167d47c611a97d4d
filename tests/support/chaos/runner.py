"""The seeded fault run: several processes share one home while everything around them goes wrong.

Calls never pause. Through two months, processes are killed and the disk, the config, the clock and
the ledger are meddled with. In each of three more, the ledger is lost with its copies. Needs /proc.
"""

import calendar
import itertools
import json
import os
import random
import re
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from typing import NamedTuple

from .. import ROOT
from ..clients import HttpClient, StdioClient
from ..environment import wait_until
from .faults import CAPPED, FREE, METERED, PRICED, TOPICAL, Web
from .requests import (
    DEADLINE_SECONDS,
    GIVEN_UP,
    ON_STDIO,
    OVER_HTTP,
    SECRET,
    TOKENS,
    Call,
    CappedError,
)

KEYS = [f"good-{SECRET}-{n:04}" for n in range(6)]
CLIENT = "(client) capped"
ACCOUNTS = (*METERED, CLIENT)
PRICE = 0.01
CALLERS = 24
KINDS = {**ON_STDIO, **OVER_HTTP, **GIVEN_UP}
LATE_SECONDS = 3  # on a busy machine; a page that ignored the deadline would take 5 more
MOST_THREADS, MOST_DESCRIPTORS = 4, 100  # at rest: main, listener, two for the child; idle sockets
MOST_GROWTH_MB = 30  # the allocator keeps what the largest pages took
LOSSES = {
    "deleted": lambda path: path.unlink(missing_ok=True),
    "emptied": lambda path: path.write_bytes(b""),
    "garbled": lambda path: path.write_bytes(b'{"version":1,"accounts":{"\0\xff'),
}


class BillingPeriod(NamedTuple):
    month: int
    is_lost: bool = False  # the ledger, with its copies


class ChaosRunner:
    def __init__(self, env, setenv, seed, calls):
        self.env, self.seed, self.calls, self.cap = env, seed, calls, calls // 20
        self.rng, self.lock = random.Random(seed), threading.Lock()
        self.tally, self.slowest = Counter(), 0
        self.numbers, self.callers, self.is_over = itertools.count(), [], False
        # While the month turns, a call may be booked in either. So each bill names the era in which
        # its call surely began, and the last month that it can have reached.
        self.era, self.latest_month, self.began, self.bills = BillingPeriod(1), 1, {}, Counter()
        self.clock, self.disk = env.directory / "clock", env.directory / "disk-full"
        self.set_clock(1)
        setenv("TEST_CLOCK", str(self.clock))
        setenv("TEST_DISK", str(self.disk))
        self.web = Web(env, seed, self.bill)
        self.configure()
        # The first of each kind is never killed, so that whatever it leaks adds up.
        self.processes = {
            kind: [self.start(kind), self.start(kind)] for kind in (StdioClient, HttpClient)
        }
        self.elders = [first for first, _ in self.processes.values()]

    def configure(self):
        env = self.env
        for name in (*METERED, *FREE, *TOPICAL):
            vendor = self.web.vendor(name)
            env.add_fake_provider(
                name, vendor, keyless=name in TOPICAL, timeoutMs=2500
            ).recording = False
        for name in CAPPED:
            env.configure_provider(name, apiKey=KEYS, monthlyLimit=self.cap, priceUsd=0)
        env.configure_provider(
            PRICED, apiKey=KEYS, monthlyLimit=None, allowance=0, priceUsd=PRICE, priority=3
        )
        stubborn = [str(ROOT / "tests/support/ignore_eof_server.py"), "20", str(env.directory)]
        env.configure_provider("up", mcp={"command": sys.executable, "args": stubborn})
        env.update_config(
            deadlineMs=DEADLINE_SECONDS * 1000,
            monthlyBudgetUsd=self.cap * PRICE,
            allowPrivateNetwork=[f"127.0.0.1:{self.web.site.port}"],
            clients={
                "capped": {"token": TOKENS["capped"], "monthlyLimit": self.cap},
                "open": {"token": TOKENS["open"]},
            },
        )

    # Processes

    def start(self, kind):
        server = kind()
        assert server.call_tool("up_search").ok
        if kind is HttpClient:
            server.local.connection.close()
        return server

    def stop(self, server):
        if isinstance(server, StdioClient):
            assert SECRET.encode() not in server.close() + b"".join(server.lines)
        else:
            server.process.terminate()
            said = server.process.stderr.read()
            server.close()
            assert not said, said

    @property
    def servers(self):
        return [server for pair in self.processes.values() for server in pair]

    def held(self, server, what):
        return len(os.listdir(f"/proc/{server.process.pid}/{what}"))

    def megabytes(self, server):
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) // 1024

    def children(self):
        found = 0
        for path in Path("/proc").glob("[0-9]*/cmdline"):
            with suppress(OSError):
                found += path.read_bytes().endswith(f"\0{self.env.directory}\0".encode())
        return found

    # Calls

    def next_number(self):
        with self.lock:
            number = next(self.numbers)
            self.began[number] = self.era
        return number

    def bill(self, name, number, units=1):
        with self.lock:
            self.bills[name, self.began[number], self.latest_month] += units

    def keep_calling(self):
        while not self.is_over:
            outcome = self.call(self.next_number())
            with self.lock:
                self.tally[outcome] += 1

    def call(self, number):
        rng = random.Random(f"{self.seed} {number}")
        (kind,) = rng.choices(list(KINDS), list(KINDS.values()))
        pair = self.processes[StdioClient if kind in (*ON_STDIO, "cancel") else HttpClient]
        server = pair[0] if kind in GIVEN_UP else rng.choice(pair)
        call = Call(self.web, number, rng.choice(list(TOKENS)))
        try:
            units = getattr(call, kind)(server)
        except CappedError:
            return "capped"
        except (OSError, ValueError, HTTPException):
            assert server.process.wait(5) == -9, "a process died by itself"
            return "killed"
        if kind in OVER_HTTP and call.client == "capped":
            self.bill(CLIENT, number, units)
        seconds = time.monotonic() - call.began
        assert seconds < DEADLINE_SECONDS + LATE_SECONDS, (kind, number, seconds)
        self.slowest = max(self.slowest, seconds)
        return kind

    def has_begun(self, calls):
        for caller in self.callers:
            if caller.done():
                caller.result()  # raises what ended it
        return len(self.began) >= calls

    # Meddling

    def set_clock(self, month, days_back=0):
        moment = calendar.timegm((2027, month, 5, 0, 0, 0)) - days_back * 86400
        draft = self.clock.with_suffix(".new")
        draft.write_text(str(moment - time.time()))
        draft.replace(self.clock)

    def turn_month(self, month):
        self.latest_month = month
        self.set_clock(month)
        self.era = BillingPeriod(month)

    def kill(self):
        kind = (StdioClient, HttpClient)[self.tally["kill"] % 2]
        victim, self.processes[kind][1] = self.processes[kind][1], self.start(kind)
        victim.process.kill()
        self.stop(victim)

    def fill_disk(self):
        self.disk.touch()
        time.sleep(0.3)
        self.disk.unlink()

    def edit_config(self):
        """In place, as editors do."""
        self.env.configure_provider(self.rng.choice(METERED), priority=self.rng.randint(1, 3))

    def set_clock_back(self):
        """An account that has not seen this month yet would rightly count in the last one."""
        if all(self.account(name) for name in ACCOUNTS):
            self.set_clock(self.era.month, days_back=self.rng.uniform(6, 20))

    def lose_ledger(self):
        list(LOSSES.values())[self.tally["lose_ledger"] % len(LOSSES)](self.env.state_path)
        wait_until(self.is_ledger_whole)

    def lose_everything(self, lose):
        """At one stroke, as a failing disk does it."""
        from polysearch import lock_file

        home = self.env.home
        with lock_file(f"{home}/state.lock", 10), lock_file(f"{home}/state.json.synced.lock", 10):
            for name in ("state.json", "state.json.bak", "state.json.synced"):
                lose(home / name)
        self.era = self.era._replace(is_lost=True)

    # What must hold

    def is_ledger_whole(self):
        with suppress(OSError, ValueError):
            return json.loads(self.env.state_path.read_bytes())["version"] == 1

    def account(self, name):
        """Its entry, if that is this month's."""
        entry = json.loads(self.env.state_path.read_bytes())["accounts"].get(name, {})
        return entry if entry.get("month") == f"2027-{self.era.month:02}" else {}

    def billed(self, name, first, last):
        """For the calls that surely fell within these months."""
        with self.lock:
            return sum(
                units
                for (account, era, latest), units in self.bills.items()
                if account == name and first <= era.month and latest <= last
            )

    def check_ledger(self):
        """It holds at any moment, since a call is booked before it is sent."""
        month = self.era.month
        for name in ACCOUNTS:
            billed, entry = self.billed(name, month, month), self.account(name)
            assert billed <= entry.get("count", 0) <= self.cap, (name, billed, entry)
            if name == PRICED:
                assert billed <= round(entry.get("spend", 0) / PRICE) <= self.cap, (billed, entry)

    def check_bills(self):
        months = range(1, self.era.month + 1)
        for name, (first, last) in itertools.product(
            ACCOUNTS, itertools.combinations_with_replacement(months, 2)
        ):
            assert self.billed(name, first, last) <= self.cap * (last - first + 1), (name, first)
        for name, era, latest in self.bills:
            assert not (era.is_lost and era.month == latest), f"{name} was used with no ledger"

    def check_at_rest(self, earlier_megabytes):
        wait_until(lambda: all(self.held(one, "task") <= MOST_THREADS for one in self.servers))
        assert max(self.held(one, "fd") for one in self.servers) < MOST_DESCRIPTORS
        assert self.children() == len(self.servers)
        answered = [name for name in self.elders[0].inboxes if isinstance(name, int)]
        assert not answered, "a cancelled call was answered"
        assert not self.web.pursued, "children went on after their parent was given up"
        self.tally["MB halfway"] = earlier_megabytes
        self.tally["MB at rest"] = max(map(self.megabytes, self.elders))
        assert self.tally["MB at rest"] - earlier_megabytes < MOST_GROWTH_MB, self.tally

    # The run

    def stormy_month(self, month, until):
        self.turn_month(month)
        events = [self.kill, self.fill_disk, self.edit_config, self.set_clock_back]
        events.append(self.lose_ledger)
        while True:
            for event in self.rng.sample(events, len(events)):
                time.sleep(self.rng.uniform(0.05, 0.3))
                event()
                self.tally[event.__name__] += 1
                self.check_ledger()
            if self.has_begun(until):
                break
        for name in METERED:
            self.tally["billed"] += self.billed(name, month, month)
            self.tally["counted"] += self.account(name).get("count", 0)
        self.tally["caps reached"] += sum(
            self.account(name).get("count") == self.cap for name in ACCOUNTS
        )

    def lost_month(self, month, lose):
        self.turn_month(month)
        # The new month lifts the caps, and the hold that the last loss put on them.
        wait_until(lambda: self.has_begun(0) and any(self.billed(n, month, month) for n in METERED))
        self.lose_everything(lose)
        until = len(self.began) + self.calls // 20
        wait_until(lambda: self.has_begun(until), 60)

    def under_load(self):
        """Returns the elders' memory halfway."""
        with ThreadPoolExecutor(CALLERS) as pool:
            self.callers = [pool.submit(self.keep_calling) for _ in range(CALLERS)]
            try:
                self.stormy_month(1, until=self.calls * 0.4)
                megabytes = max(map(self.megabytes, self.elders))
                self.stormy_month(2, until=self.calls * 0.85)
                for month, lose in enumerate(LOSSES.values(), 3):
                    self.lost_month(month, lose)
            finally:
                self.is_over = True
        assert self.has_begun(self.calls)
        return megabytes

    def run(self):
        try:
            megabytes = self.under_load()
            self.check_bills()
            self.check_at_rest(megabytes)
        finally:
            for server in self.servers:
                self.stop(server)
        wait_until(lambda: not self.children())
        home = self.env.home
        assert not any(SECRET.encode() in path.read_bytes() for path in home.glob("state*"))
        assert len(list(home.glob("*.tmp"))) <= 1
        pages = {f"{fault} pages": count for fault, count in self.web.served.items()}
        return {**self.tally, **pages, "slowest seconds": round(self.slowest, 1)}
