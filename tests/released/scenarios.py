"""The runs in which a new build must behave as the released one."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import Random

from inputs import (
    DAMAGE,
    MALFORMED,
    ODD_BUT_VALID,
    ODD_IDS,
    UNANSWERED,
    log,
    message,
    requests,
)


@dataclass(frozen=True)
class Step:
    args: str
    stdin: bytes = b""
    append: dict[str, bytes] = field(default_factory=dict)
    code: int = 0
    killed: bool = False


@dataclass(frozen=True)
class Scenario:
    """The released build runs `stored`; then each build runs `compared` on a copy of its files."""

    topic: str
    compared: list[Step]
    stored: list[Step] = field(default_factory=list)

    def description(self) -> str:
        return " ".join([self.topic, *(step.args for step in self.compared)])


FILES = "--late late --rejects rejects --stats stats"
FUNCTIONS = [
    "count",
    "sum",
    "avg",
    "min",
    "max",
    "first",
    "last",
    "distinct",
    "collect",
    "p50",
]
EVERY_AGGREGATE = "--agg count,tail=p99.9:v," + ",".join(
    f"{name}:v" for name in FUNCTIONS
)
# Each kind of window, and the seconds between events that fill it well.
WINDOWS = {
    "--size 1m": 7,
    "--size 90s --offset=-20s": 7,
    "--size 2m --slide 30s": 7,
    "--size 70s --slide 30s --offset 5s": 7,
    "--gap 25s": 7,
    "--size 1h --slide 30m --tz America/New_York": 100,
    "--size 1d --offset 6h --tz America/New_York": 5000,
    "--size 1w --tz Asia/Kolkata": 20_000,
    "--size 3mo --slide 1mo": 100_000,
}
POLICIES = [
    "--max-delay 0s",
    "--max-delay inf --key k,n.x",
    "--max-delay 20s --update-for 2m --key n.x",
    "--max-delay 10s --key k --per-key",
    "--max-delay 10s --max-jump 2m",
    "--max-delay 5s --key n.x --per-key --max-jump 3m --update-for 1m",
]
STREAMS = [
    (
        f"{window} {policy} {EVERY_AGGREGATE if (row + column) % 2 else '--agg count'}",
        step,
    )
    for row, (window, step) in enumerate(WINDOWS.items())
    for column, policy in enumerate(POLICIES)
]
WINDOWLESS = [("", 7), ("--max-delay 30s", 7), ("--max-delay 5s --max-jump 2m", 7)]
WINDOWLESS += [("--key k --per-key", 7), ("--max-delay inf --tz Europe/Paris", 7)]
INIT = b'{"src":"c0","dest":"n1","body":{"type":"init","msg_id":0,"node_id":"n1"}}\n'
FINISH = b'{"type":"status"}\n{"type":"flush"}\n{"type":"status"}\n'


def three_logs(rng: Random, step: int = 7) -> dict[str, bytes]:
    return {name: log(rng, 80, step) for name in "abc"}


def windows(rng: Random) -> Iterator[Scenario]:
    for options, step in STREAMS:
        job, logs = f"window {options} {FILES}", three_logs(rng, step)
        steps = [
            Step(f"{job} a", append=logs),
            Step(f"{job} --format table", logs["b"]),
        ]
        yield Scenario("window", [*steps, Step(f"{job} -o out c - a", logs["b"])])
    # This log has several chunks, and more values in a window than exact percentiles hold.
    job, long = (
        f"window --size 1d --max-delay 1m {EVERY_AGGREGATE} {FILES}",
        log(rng, 20_000),
    )
    steps = [
        Step(f"{job} --threads 3 a", append={"a": long}),
        Step(f"{job} --threads 1", long),
    ]
    steps += [Step(f"window --size 1m --key k --threads {count} a") for count in (1, 4)]
    yield Scenario("long log", steps)


def damaged_input(rng: Random) -> Iterator[Scenario]:
    good = log(rng, 30, damaged=False)
    array = b"[" + b",".join(good.splitlines()) + b"]"
    usable = [
        good + b"\n".join(DAMAGE),
        array,
        array[:-40],
        b"\xef\xbb\xbf" + good[:-1],
        b"",
    ]
    for tool in ["window --size 1m --max-delay 0s", "sort --max-delay 0s"]:
        job = f"{tool} {FILES}"
        steps = [Step(job, text) for text in usable]
        steps.append(Step(job, b"oops\n", code=1))
        steps += [
            Step(f"{job} --max-line 62", good),
            Step(f"{job} --time absent", good, code=1),
        ]
        steps += [
            Step(f"{job} --strict", usable[0], code=1),
            Step(f"{job} absent", code=1),
        ]
        steps += [Step(f"{job} --time n.x --time-format ms", good)]
        steps += [Step(f"{job} --time-format %d.%m.%Y -q", b'{"time":"03.04.2024"}')]
        yield Scenario("damaged input", steps)
    mistakes = [
        "",
        "--size 0s",
        "--size 1m --slide 2m",
        "--gap 1m --agg sum",
        "--size 1m --gap 1m",
    ]
    steps = [Step(f"window {options}", good, code=2) for options in mistakes]
    steps += [
        Step(f"{tool} --max-open 2", good, code=1)
        for tool in ["window --size 1s", "sort"]
    ]
    yield Scenario("refusals", steps)


def sort_and_advise(rng: Random) -> Iterator[Scenario]:
    jobs = [
        f"sort {FILES} {options}"
        for options in ["", "--max-delay 0s", "--max-delay 30s"]
    ]
    jobs += [f"sort {FILES} --max-delay 10s --max-jump 2m"]
    sized = ["", *(window for window in WINDOWS if "--gap" not in window)]
    policies = ["--key k --per-key", "--max-jump 2m"]
    advised = [
        *sized,
        *policies,
        *(f"--size 1m --update-for 30s {policy}" for policy in policies),
    ]
    jobs += [
        f"advise {options} {form}" for options in advised for form in ["", "--json"]
    ]
    for job in jobs:
        logs = three_logs(rng)
        yield Scenario(
            "tool", [Step(f"{job} b c a", append=logs), Step(job, logs["a"])]
        )


def partials(rng: Random) -> Iterator[Scenario]:
    for window, step in WINDOWS.items():
        for limit in ["", "--max-open 5"]:
            job = f"window {window} --key n.x {EVERY_AGGREGATE} --partial {limit}"
            stored = [Step(f"{job} -o old a b", append=three_logs(rng, step))]
            steps = [Step(f"{job} {FILES} -o new c"), Step("merge old new")]
            steps += [Step("merge --format table old"), Step("merge a", code=1)]
            yield Scenario("partials", steps, stored)


def configure(options: str) -> bytes:
    body: dict[str, object] = {"type": "configure"}
    for option in options.replace("--offset=", "--offset ").split("--")[1:]:
        name, _, value = option.strip().partition(" ")
        body[name.replace("-", "_")] = (
            value.split(",") if "," in value else value or True
        )
    return json.dumps(body).encode() + b"\n"


def nodes(rng: Random) -> Iterator[Scenario]:
    for options, step in WINDOWLESS + STREAMS:
        sent, setup = b"".join(requests(rng, 120, step)), configure(options)
        again = setup + configure("--size 5s") + FINISH + configure("--gap 5s") + FINISH
        steps = [Step(options, sent + FINISH), Step("", INIT + setup + sent + again)]
        yield Scenario(f"node ({options})", steps)
    members = MALFORMED + ODD_BUT_VALID + UNANSWERED
    odd = [message(rng, text, number) for number, text in enumerate(members * 3)]
    odd += [
        f'{{"type":"echo","msg_id":{text},"echo":{text}}}\n'.encode()
        for text in ODD_IDS
    ]
    odd += [
        line + b"\n"
        for line in [*DAMAGE, b'{"src":"c","body":5}', b'[{"type":"status"}]']
    ]
    sent = b"".join(odd + requests(rng, 60)) + FINISH
    for options in [
        "",
        "--size 1m",
        "--size 1s --max-delay 1h --max-open 3",
        "--max-line 120",
    ]:
        steps = [Step(f"{options} {bare}", INIT + sent) for bare in ["", "--bare"]]
        yield Scenario("odd requests", [Step(options, sent), *steps])


def window_states(rng: Random) -> Iterator[Scenario]:
    for number, (options, step) in enumerate(STREAMS):
        form = "table" if number % 5 == 0 else "jsonl"
        job = f"window {options} {FILES} --format {form} -o out --state state"
        logs = three_logs(rng, step)
        early = {name: text[: rng.randrange(1000, 3000)] for name, text in logs.items()}
        later = {name: text[len(early[name]) :] for name, text in logs.items()}
        steps = [Step(f"{job} a b c", append=later), Step(f"{job} --flush a b c")]
        yield Scenario("window state", steps, [Step(f"{job} a b c", append=early)])
    job, lines = (
        "window --gap 25s --max-delay 1m --state state",
        log(rng, 99).splitlines(True),
    )
    steps = [Step("window --size 1m --max-delay 1m --state state", code=1)]
    steps += [Step(f"{job} --flush", b"".join(lines[50:]))]
    yield Scenario("state of a pipe", steps, [Step(job, b"".join(lines[:50]))])


def node_states(rng: Random) -> Iterator[Scenario]:
    for options, step in WINDOWLESS + STREAMS[::5]:
        for killed in [False, True]:
            sent, is_configured = requests(rng, 90, step), rng.random() < 0.5
            job = f"--state state/{{node}} {'' if is_configured else options}"
            setup = INIT + (configure(options) if is_configured else b"")
            stored = [Step(job, setup + b"".join(sent[:40]), killed=killed)]
            # The first ten requests after the restart are retries.
            steps = [
                Step(job, INIT + b"".join(part))
                for part in [sent[30:70], [*sent[70:], FINISH]]
            ]
            yield Scenario(f"{'killed ' * killed}node state ({options})", steps, stored)
    other = INIT.replace(b'"node_id":"n1"', b'"node_id":"n2"')
    yield Scenario(
        "node state", [Step("--state state/{node}", FINISH + INIT + other + FINISH)]
    )


def all_scenarios() -> Iterator[Scenario]:
    groups = [
        windows,
        damaged_input,
        sort_and_advise,
        partials,
        nodes,
        window_states,
        node_states,
    ]
    for group in groups:
        yield from group(Random(group.__name__))
