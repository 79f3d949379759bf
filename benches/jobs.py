"""What the benchmark runs, against what, and with which goal."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from measure import ROWS, Command, Input, Kind

HERE = Path(__file__).resolve().parent
TOTALS = "--agg count,sum:bytes,max:latency_ms"
MINUTES = "--size 1m --max-delay 30s"
REFERENCE = f"{MINUTES} --key page {TOTALS}"
USERS = f"{MINUTES} --key user {TOTALS}"
SUFFIXES = {
    "csv": "csv",
    "access": "log",
    "gzip": "jsonl.gz",
    "kubernetes": "log",
    "traces": "log",
}
ECHO = """import json, sys
for line in sys.stdin: print(json.dumps(json.loads(line)), flush=True)"""


@dataclass(frozen=True)
class Against:
    """A comparison. Speed goes by the event, since the inputs may differ in length."""

    command: Command
    least_speed: float | None = None
    most_memory: float | None = None


@dataclass(frozen=True)
class Job:
    title: str
    command: Command
    against: list[Against]
    most_mebibytes: float | None = None
    # The goal for the main thread's share of the CPU time, if that is to be measured.
    most_main_share: float | None = None
    # More runs, for a job so short that one says little.
    repeat: int = 1


@dataclass(frozen=True)
class Commands:
    """Builds command lines from the paths of the programs and the inputs."""

    binary: Path
    python: Path
    data: Path
    scale: float

    def input(self, kind: Kind, count: int) -> Input:
        count = round(count * self.scale)
        name = f"{kind}-{count}.{SUFFIXES.get(kind, 'jsonl')}"
        return Input(kind, count, self.data / name)

    def peer(self, name: str, query: str, source: Input, *more: str) -> Command:
        script = HERE / f"peer_{name.lower()}.py"
        argv = (self.python, script, query, source.path, ROWS, *more)
        return Command(name, tuple(map(str, argv)), source)

    def tool(self, args: str, query: str, source: Input, pipe: bool = False) -> Command:
        """`highwater ARGS`, which must give the rows of DuckDB's `query`."""
        path = "-" if pipe else str(source.path)
        argv = (str(self.binary), *shlex.split(args), "--output", ROWS, path)
        same_as = self.peer("DuckDB", query, source)
        return Command(
            "highwater", argv, source, "pipe" if pipe else "file", "rows", same_as
        )

    def node(self, args: str, source: Input, feed: Literal["pipe", "turns"]) -> Command:
        argv = (str(self.binary), *args.split())
        same_as = self.peer("DuckDB", "requests", source)
        return Command("highwater", argv, source, feed, "replies", same_as)

    def echo(self, node: Command) -> Against:
        # -E, or PYTHONUNBUFFERED would double its writes.
        argv = (str(self.python), "-E", "-c", ECHO)
        return Against(
            Command("a Python echo loop", argv, node.input, node.feed, "echoes")
        )


def against(label: str, command: Command, least_speed: float | None = None) -> Against:
    return Against(replace(command, label=label), least_speed)


def against_peers(
    c: Commands, title: str, options: str, query: str, source: Input, goal: float
) -> Job:
    duckdb = c.peer("DuckDB", query, source)
    polars = replace(c.peer("Polars", query, source), same_as=duckdb)
    command = c.tool(f"window {options}", query, source)
    return Job(title, command, [Against(duckdb, goal), Against(polars)], repeat=3)


def against_a_tenth(
    c: Commands,
    title: str,
    args: str,
    query: str,
    count: int,
    *more: Against,
    pipe: bool = False,
) -> Job:
    whole = c.tool(args, query, c.input("events", count), pipe)
    tenth = c.tool(args, query, c.input("events", count // 10), pipe)
    if "--per-key" in args:
        whole = replace(whole, output="unordered rows")
        tenth = replace(tenth, output="unordered rows")
    return Job(title, whole, [against("a tenth of the input", tenth), *more])


def pipe_jobs(c: Commands) -> dict[str, Job]:
    events, fewer = c.input("events", 5_000_000), c.input("events", 2_000_000)
    logs, shuffled = c.input("logs", 2_000_000), c.input("shuffled", 2_000_000)
    uuids = c.input("uuid", 2_000_000)
    window = f"window {REFERENCE}"
    reference = replace(c.tool(window, "pages", events), label="the reference job")
    nested = "--key http.page --agg count,sum_bytes=sum:http.bytes,max:latency_ms"
    sliding = f"window --size 1h --slide 1m --max-delay 30s --key page {TOTALS}"
    percentiles = "--key status --agg count,p50:latency_ms,p99:latency_ms"
    partial = c.tool(f"{window} --partial", "pages", events)
    return {
        "reference": replace(
            against_peers(c, "The reference job", REFERENCE, "pages", events, 3),
            most_mebibytes=32,
            most_main_share=0.2,
        ),
        "logs": against_peers(
            c, "Application logs", f"{MINUTES} {nested}", "logs", logs, 2
        ),
        "shuffled": against_peers(
            c, "The same, members shuffled", f"{MINUTES} {nested}", "logs", shuffled, 1
        ),
        "users": replace(
            against_peers(c, "Keyed by user", USERS, "users", fewer, 3),
            most_mebibytes=64,
            most_main_share=0.4,
        ),
        "uuid": replace(
            against_peers(c, "The same, each user a UUID", USERS, "users", uuids, 3),
            most_mebibytes=64,
        ),
        "tenfold": Job(
            "Ten times the input",
            c.tool(window, "pages", c.input("events", 50_000_000)),
            # Time in proportion, give or take a tenth for noise.
            [Against(reference, least_speed=0.9, most_memory=1.25)],
        ),
        "sliding": Job(
            "`--size 1h --slide 1m`",
            c.tool(sliding, "sliding", events),
            [Against(reference, least_speed=1 / 1.5)],
            repeat=3,
        ),
        "steps": Job(
            "`--size 1h --step 1m`",
            c.tool(sliding.replace("--slide", "--step"), "steps", events),
            [Against(reference, least_speed=1 / 1.5)],
            repeat=3,
        ),
        "totals": Job(
            "Totals, without windows",
            c.tool(f"window --key page {TOTALS}", "totals", events),
            [Against(reference, least_speed=1, most_memory=1.1)],
            repeat=3,
        ),
        "updates": Job(
            "Keyed by user, with `--update-for 1m`",
            c.tool(f"window {USERS} --update-for 1m", "revisions", fewer),
            [against("no updates", c.tool(f"window {USERS}", "users", fewer))],
        ),
        "state": Job(
            "`window --state`",
            c.tool(f"{window} --state state --flush", "pages", events),
            [Against(reference, least_speed=0.85)],
            repeat=3,
        ),
        "partial": Job(
            "`window --partial`",
            replace(partial, output="partials"),
            [Against(reference, least_speed=0.8)],
            repeat=3,
        ),
        "one-thread": against_a_tenth(
            c,
            "One thread",
            f"{window} --threads 1",
            "pages",
            5_000_000,
            against("DuckDB on one thread", c.peer("DuckDB", "pages", events, "1")),
        ),
        "pipe": against_a_tenth(
            c,
            "Through a pipe",
            window,
            "pages",
            5_000_000,
            Against(reference),
            pipe=True,
        ),
        "sessions": against_a_tenth(
            c,
            "Sessions by user",
            f"window --gap 1m --max-delay 30s --key user {TOTALS}",
            "sessions",
            2_000_000,
            Against(c.peer("DuckDB", "sessions", fewer), least_speed=2),
        ),
        "percentiles": against_a_tenth(
            c,
            "Percentiles",
            f"window {MINUTES} {percentiles}",
            "percentiles",
            5_000_000,
            Against(c.peer("DuckDB", "percentiles", events), least_speed=1),
        ),
        "total-percentiles": against_a_tenth(
            c,
            "Percentiles in totals",
            f"window {percentiles}",
            "total-percentiles",
            5_000_000,
            Against(c.peer("DuckDB", "total-percentiles", events), least_speed=1),
        ),
        "sliding-percentiles": against_a_tenth(
            c,
            "Percentiles with `--size 5m --slide 1m`",
            f"window --size 5m --slide 1m --max-delay 30s {percentiles}",
            "sliding-percentiles",
            5_000_000,
            Against(c.peer("DuckDB", "sliding-percentiles", events), least_speed=1),
        ),
        "per-key": against_a_tenth(
            c,
            "`--per-key`, 100,000 keys",
            f"window {USERS} --per-key",
            "users",
            2_000_000,
            against("one watermark", c.tool(f"window {USERS}", "users", fewer)),
        ),
        # Without a max delay, every window stays open to the end.
        "open-windows": against_a_tenth(
            c,
            "A million open windows",
            f"window --size 1m --key user {TOTALS}",
            "users",
            1_200_000,
        ),
        "sort": against_a_tenth(
            c,
            "`sort`",
            "sort --max-delay 30s",
            "sort",
            2_000_000,
            Against(c.peer("DuckDB", "sort", fewer)),
        ),
    }


def format_jobs(c: Commands) -> dict[str, Job]:
    def job(title: str, kind: Kind, options: str, query: str, goal: float) -> Job:
        source = c.input(kind, 5_000_000)
        duckdb = Against(c.peer("DuckDB", query, source), goal)
        return Job(
            title, c.tool(f"window {options}", query, source), [duckdb], repeat=3
        )

    sizes = f"{MINUTES} --key path --agg count,sum:bytes,max:bytes"
    return {
        "csv": job("The reference job from CSV", "csv", REFERENCE, "csv", 2.25),
        "access": job("From an access log", "access", sizes, "access", 2.5),
        "gzip": job("From gzip", "gzip", REFERENCE, "pages", 2.75),
    }


def joining_jobs(c: Commands) -> dict[str, Job]:
    """Each log has the events of the reference job, and is also read line by line."""

    def job(title: str, kind: Kind, joined: str, by_line: str) -> Job:
        source = c.input(kind, 2_000_000)
        duckdb = c.peer("DuckDB", "pages", c.input("events", 2_000_000))
        ours = replace(
            c.tool(f"window {joined} {REFERENCE}", "", source), same_as=duckdb
        )
        other = replace(
            c.tool(f"window {by_line} {REFERENCE}", "", source), same_as=None
        )
        return Job(
            title, ours, [against("the same, line by line", other, 0.5)], repeat=3
        )

    lets = "--let page=log.page --let bytes=log.bytes --let latency_ms=log.latency_ms"
    container = f"--input container {lets}"
    prefixed = f"--pattern ' [PF] (?<log>.*)' {lets}"
    pairs = r"--pattern 'page=(?<page>\S+) bytes=(?<bytes>\S+) latency_ms=(?<latency_ms>\S+)'"
    return {
        "kubernetes": job("A Kubernetes log", "kubernetes", container, prefixed),
        "docker": job("A Docker log", "docker", container, f"--input json {lets}"),
        "multiline": job("Stack traces", "traces", f"--multiline {pairs}", pairs),
    }


def node_jobs(c: Commands) -> dict[str, Job]:
    """The requests begin with `init`, so the node keeps its replies for retries."""
    million = c.input("requests", 1_000_000)
    node = c.node(REFERENCE, million, "pipe")
    start = c.node(REFERENCE, c.input("requests", 0), "turns")
    turns = c.node(REFERENCE, c.input("requests", 50_000), "turns")
    tenth = c.node(REFERENCE, c.input("requests", 5_000), "turns")
    return {
        "node": Job("Node, pipelined", node, [replace(c.echo(node), least_speed=2)]),
        "node-state": Job(
            "Node, pipelined, `--state`",
            c.node(f"{REFERENCE} --state state", million, "pipe"),
            [against("no `--state`", node, least_speed=0.25)],
        ),
        "start-up": Job("Node, start to exit", start, [c.echo(start)], repeat=10),
        "round-trip": Job(
            "Node, one request at a time",
            turns,
            [against("a tenth of the input", tenth), c.echo(turns)],
        ),
    }
