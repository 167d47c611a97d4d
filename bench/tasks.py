"""Model-written tasks on a small real web: replays the recorded calls and checks the answers.

A task in tasks.json has its `calls`, the figures of its `first` run, and `proofs`: words from the
source that the replies must hold. Where a fix made calls needless, `calls` are those still needed.
"""

import json
import re
from pathlib import Path
from statistics import median

from measure import table
from small_web import Web

TASKS = Path(__file__).with_name("tasks.json")


def make(call, host, web):
    """The reply's text. Addresses are recorded without the port, which differs in each run."""
    arguments = dict(call)
    tool = arguments.pop("tool")
    if "url" in arguments:
        arguments["url"] = web.with_port(arguments["url"])
    if "urls" in arguments:
        arguments["urls"] = [web.with_port(url) for url in arguments["urls"]]
    return host.call_tool(tool, **arguments).text


def letters(text):
    return re.sub(r"\W", "", re.sub(r"\]\(http\S*\)", "", text).lower())


def is_proved(proof, replies):
    """Its parts must stand in order in one passage or result, or they may belong to others."""
    pattern = ".*".join(map(letters, proof.split("…")))
    places = re.split(r"\n(?=\[offset \d|\d+\. .*\nhttp)", "\n".join(replies))
    return any(re.search(pattern, letters(place)) for place in places)


def outcome(task, replies):
    return {
        "answered": all(is_proved(proof, replies) for proof in task["proofs"]),
        "calls": len(replies),
        "bytes": sum(len(reply.encode()) for reply in replies),
    }


def summary(outcomes):
    sizes = [one["bytes"] for one in outcomes]
    return [
        f"{sum(one['answered'] for one in outcomes)} of {len(outcomes)}",
        f"{median(one['calls'] for one in outcomes):g}",
        round(median(sizes)),
        max(sizes),
    ]


def tasks(env):
    web, host = Web(env), env.start_stdio_server()
    host.initialize()
    every = json.loads(TASKS.read_bytes())["tasks"]
    for task in every:
        task["now"] = outcome(task, [make(call, host, web) for call in task["calls"]])
    print(f"Model-written tasks and calls, on {len(web.files)} pages and PDFs.\n")
    table(
        ["Round", "Run", "Answered", "Median calls", "Median bytes", "Most bytes"],
        [
            [number, label, *summary([task[run] for task in every if task["round"] == number])]
            for number in sorted({task["round"] for task in every})
            for run, label in (("first", "first, as recorded"), ("now", "replayed"))
        ],
    )
    for task in every:
        if not task["now"]["answered"]:
            print(f"Not answered: {task['id']}. {task['question']}")


SECTIONS = {"tasks": tasks}
