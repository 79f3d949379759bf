"""The runs in which a new build must behave as the released one."""

import json
import shlex
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from random import Random

from conditions import (
    FIELDS,
    ODD_WORDS,
    condition,
    members,
    mistyped,
    odd_condition,
    odd_members,
    one_a_second,
)
from formats import ACCESS, CSV, FORMATS, JSON, LOGFMT, STORAGE, gzipped
from inputs import (
    DAMAGE,
    MALFORMED,
    ODD_BUT_VALID,
    ODD_IDS,
    ORIGIN,
    UNANSWERED,
    log,
    message,
    requests,
)


@dataclass(frozen=True)
class Step:
    """One run. Before it, files are renamed, then removed, then appended to."""

    args: str
    stdin: bytes = b""
    append: dict[str, bytes] = field(default_factory=dict)
    rename: dict[str, str] = field(default_factory=dict)
    remove: list[str] = field(default_factory=list)
    code: int = 0
    killed: bool = False
    # For `--follow`: the run gets SIGTERM once its state has counted this many events.
    stop_at: int | None = None


@dataclass(frozen=True)
class Scenario:
    """The released build runs `stored`; then each build runs `compared` on a copy of its files."""

    topic: str
    compared: list[Step]
    stored: list[Step] = field(default_factory=list)
    # The node gets trials, each from a `configure` to a `flush`. The language of conditions may
    # grow, so a trial whose options the release refuses is not compared.
    has_trials: bool = False

    def description(self) -> str:
        return " ".join([self.topic, *(step.args for step in self.compared)])


Streams = list[tuple[str, int]]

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
# Options that choose events and rows, each with windows that it goes together with.
CHOICES = [
    (f"{window} --max-delay 20s {options}", WINDOWS[window])
    for options, kinds in {
        "--where 'v > 50 or k = a' --dedup k,n.x --key n.x": "1m 70s 25s",
        "--since 2024-03-10T06:42:00Z --until 2024-03-10T06:50:00Z --update-for 1m": "2m 25s",
        "--agg 'median:v,sequence:v,duration,big=share if v > 99,a=sum:v if k = a'": "90s 2m 25s",
        "--fill --key n.x --agg count,avg:v,collect:k": "1m 70s 1d",
        "--fill-for 3m --key k --max-jump 5m": "90s 2m",
        "--having 'count > 1 and not max_v < 80' --agg count,max:v --key n.x": "1m 2m 25s",
        "--top 2 --key k": "1m 1h",
        "--top 3 --by sum_v --agg count,sum:v --key k,n.x": "70s 3mo",
        "--agg increase:v,count --key n.x --per-key": "1m 1w",
        "--fill --having 'count != 1' --top 2 --agg increase:v,count --key n.x": "1m 1d",
    }.items()
    for window in WINDOWS
    if window.split()[1] in kinds.split()
]
# A job for the logs of `formats.py`.
BY_PATH = "--size 1m --max-delay 20s --key path --agg count,sum:bytes,collect:bytes,distinct:status"
INIT = b'{"src":"c0","dest":"n1","body":{"type":"init","msg_id":0,"node_id":"n1"}}\n'
FINISH = b'{"type":"status"}\n{"type":"flush"}\n{"type":"status"}\n'


def three_logs(rng: Random, step: int = 7) -> dict[str, bytes]:
    return {name: log(rng, 80, step) for name in "abc"}


def has_windows(options: str) -> bool:
    """Only such nodes are sent retries: in a release, a node without windows counts them again."""
    return "--size" in options or "--gap" in options


def windows(rng: Random, streams: Streams = STREAMS) -> Iterator[Scenario]:
    for options, step in streams:
        job, logs = f"window {options} {FILES}", three_logs(rng, step)
        steps = [
            Step(f"{job} a", append=logs),
            Step(f"{job} --format table", logs["b"]),
        ]
        yield Scenario("window", [*steps, Step(f"{job} -o out c - a", logs["b"])])


def long_log(rng: Random) -> Iterator[Scenario]:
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
        "--slide 1m",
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
        name, *values = shlex.split(option)
        value: object = True
        for text in values:
            value = (
                text.split(",") if "," in text else int(text) if name == "top" else text
            )
        body[name.replace("-", "_")] = value
    return json.dumps(body).encode() + b"\n"


def nodes(rng: Random, streams: Streams = WINDOWLESS + STREAMS) -> Iterator[Scenario]:
    for options, step in streams:
        sent = b"".join(requests(rng, 120, step, retries=has_windows(options)))
        setup = configure(options)
        again = setup + configure("--size 5s") + FINISH + configure("--gap 5s") + FINISH
        steps = [Step(options, sent + FINISH), Step("", INIT + setup + sent + again)]
        yield Scenario(f"node ({options})", steps)


def odd_requests(rng: Random) -> Iterator[Scenario]:
    bodies = MALFORMED + ODD_BUT_VALID + UNANSWERED
    odd = [message(rng, text, number) for number, text in enumerate(bodies * 3)]
    odd += [
        f'{{"type":"echo","msg_id":{text},"echo":{text}}}\n'.encode()
        for text in ODD_IDS
    ]
    odd += [
        line + b"\n"
        for line in [*DAMAGE, b'{"src":"c","body":5}', b'[{"type":"status"}]']
    ]
    for options in [
        "",
        "--size 1m",
        "--size 1s --max-delay 1h --max-open 3",
        "--max-line 120",
    ]:
        sent = b"".join(odd + requests(rng, 60, retries=has_windows(options))) + FINISH
        steps = [Step(f"{options} {bare}", INIT + sent) for bare in ["", "--bare"]]
        yield Scenario("odd requests", [Step(options, sent), *steps])


def window_states(rng: Random, streams: Streams = STREAMS) -> Iterator[Scenario]:
    for number, (options, step) in enumerate(streams):
        form = "table" if number % 5 == 0 else "jsonl"
        job = f"window {options} {FILES} --format {form} -o out --state state"
        logs = three_logs(rng, step)
        early = {name: text[: rng.randrange(1000, 3000)] for name, text in logs.items()}
        later = {name: text[len(early[name]) :] for name, text in logs.items()}
        steps = [Step(f"{job} a b c", append=later), Step(f"{job} --flush a b c")]
        yield Scenario("window state", steps, [Step(f"{job} a b c", append=early)])


def pipe_state(rng: Random) -> Iterator[Scenario]:
    job, lines = (
        "window --gap 25s --max-delay 1m --state state",
        log(rng, 99).splitlines(True),
    )
    steps = [Step("window --size 1m --max-delay 1m --state state", code=1)]
    steps += [Step(f"{job} --flush", b"".join(lines[50:]))]
    yield Scenario("state of a pipe", steps, [Step(job, b"".join(lines[:50]))])


def node_states(
    rng: Random, streams: Streams = WINDOWLESS + STREAMS[::5]
) -> Iterator[Scenario]:
    for options, step in streams:
        for killed in [False, True]:
            retries = has_windows(options)
            sent, is_configured = requests(rng, 90, step, retries), rng.random() < 0.5
            job = f"--state state/{{node}} {'' if is_configured else options}"
            setup = INIT + (configure(options) if is_configured else b"")
            stored = [Step(job, setup + b"".join(sent[:40]), killed=killed)]
            # With retries, ten requests from before the restart are sent again.
            steps = [
                Step(job, INIT + b"".join(part))
                for part in [sent[30 if retries else 40 : 70], [*sent[70:], FINISH]]
            ]
            yield Scenario(f"{'killed ' * killed}node state ({options})", steps, stored)


def node_names(_: Random) -> Iterator[Scenario]:
    other = INIT.replace(b'"node_id":"n1"', b'"node_id":"n2"')
    yield Scenario(
        "node state", [Step("--state state/{node}", FINISH + INIT + other + FINISH)]
    )


def trials(topic: str, jobs: Iterable[tuple[dict[str, object], list[str]]]) -> Scenario:
    """Each job is the options of a stream, and the members of its events."""
    lines = []
    for number, (options, events) in enumerate(jobs, 1):
        # A new size makes a new stream, even if the other options come twice.
        lines.append(json.dumps({"type": "configure", "size": f"{number}s", **options}))
        lines += [
            f'{{"type":"process","event":{{{text}}},"event_time":{ORIGIN}}}'
            for text in events
        ]
        lines.append('{"type":"flush"}')
    return Scenario(topic, [Step("", "\n".join(lines).encode())], has_trials=True)


def conditions(rng: Random) -> Iterator[Scenario]:
    for _ in range(12):
        counts = [f"c{number}=count if {condition(rng)}" for number in range(50)]
        options = " ".join(f"--agg {shlex.quote(count)}" for count in counts)
        yield Scenario(
            "conditions", [Step(f"window --size 1s {options}", one_a_second(rng))]
        )
    columns = ["count", "max_a", "first_b", "duration", "n.x"]
    for _ in range(12):
        where, having = (
            shlex.quote(condition(rng, names)) for names in (FIELDS, columns)
        )
        job = "window --size 5s --key n.x --agg count,max:a,first:b,duration"
        events = one_a_second(rng)
        steps = [
            Step(f"{job} {FILES} --where {where}", events),
            Step(f"{job} --having {having}", events),
        ]
        yield Scenario("conditions", steps)
    bodies = members(rng)
    yield trials(
        "mistyped conditions",
        (({"where": mistyped(rng)}, rng.sample(bodies, 3)) for _ in range(1000)),
    )
    keys = [f"`{word}`" for word in ODD_WORDS]
    places: dict[str, Callable[[str], dict[str, object]]] = {
        "where": lambda text: {"where": text},
        "agg": lambda text: {"agg": f"x=count if {text}, y=first:a if {text},count"},
        "having": lambda text: {"key": keys, "having": text},
    }
    bodies = [odd_members(rng) for _ in range(200)]
    for place, put in places.items():
        yield trials(
            f"odd conditions in {place}",
            ((put(odd_condition(rng)), rng.sample(bodies, 8)) for _ in range(1200)),
        )


def chosen_events_and_rows(rng: Random) -> Iterator[Scenario]:
    for group in [windows, nodes, window_states]:
        yield from group(rng, CHOICES)
    yield from node_states(rng, CHOICES[::3])
    for options, step in CHOICES:
        if "median" in options:
            job = f"window {options} --where 'k != b' --key n.x --partial"
            stored = [Step(f"{job} -o old a b", append=three_logs(rng, step))]
            steps = [Step(f"{job} -o new c"), Step("merge old new")]
            yield Scenario("partials", steps, stored)
    mistakes = [
        "--fill --update-for 1m",
        "--top 1 --key k --per-key",
        "--dedup k --partial",
    ]
    mistakes += ["--agg increase:v --slide 30s", "--having absent", "--where 'v >'"]
    steps = [Step(f"window --size 1m {options}", code=2) for options in mistakes]
    yield Scenario("refusals", steps)


def input_formats(rng: Random) -> Iterator[Scenario]:
    for form in FORMATS:
        text, job = form.log(rng, 150), f"window {BY_PATH} {form.options} {FILES}"
        steps = [
            Step(f"{job} a", append={"a": text}),
            Step(f"{job} --input {form.name} --where 'status < 500 and bytes'", text),
            Step(f"sort --max-delay 20s {form.options} {FILES} a"),
            Step(f"advise {form.options} a"),
        ]
        yield Scenario(f"{form.name} input", steps)
        job, cut = f"{job} -o out --state state", rng.randrange(2000, 4000)
        steps = [Step(f"{job} a", append={"a": text[cut:]}), Step(f"{job} --flush a")]
        yield Scenario(
            f"{form.name} state", steps, [Step(f"{job} a", append={"a": text[:cut]})]
        )
    logs = {form.name: form.log(rng, 50) for form in [JSON, CSV, LOGFMT, ACCESS]}
    yield Scenario(
        "mixed inputs", [Step(f"window {BY_PATH} {' '.join(logs)}", append=logs)]
    )
    steps = [
        Step(
            f"window {BY_PATH} {FILES} --threads 3 a",
            append={"a": CSV.log(rng, 15_000)},
        )
    ]
    yield Scenario("long table", steps)


def output_formats(rng: Random) -> Iterator[Scenario]:
    jobs = ["--size 1m", "--size 2m --slide 30s --key k", "--gap 25s --key n.x"]
    jobs += [f"--size 1m --max-delay 0s --update-for 2m --key k {EVERY_AGGREGATE}"]
    jobs += ["--size 1m --agg count,min:v --by min_v --top 2 --key n.x --fill"]
    formula = b'{"ts":1710052800,"k":"=1,\\"a\\""}\n'
    for form in ["jsonl", "table", "csv", "chart"]:
        steps = [
            Step(f"window {job} --format {form}", formula + log(rng, 80, damaged=False))
            for job in jobs
        ]
        steps.append(Step(f"window --size 1m --format {form}"))
        steps.append(Step(f"merge --format {form} old"))
        stored = [Step("window --size 1m --key k --partial -o old", log(rng, 80))]
        yield Scenario("output format", steps, stored)
    job, text = (
        f"window {BY_PATH} --format csv -o out --state state a",
        JSON.log(rng, 80),
    )
    steps = [Step(f"{job} --flush", append={"a": text[3000:]})]
    yield Scenario(
        "CSV rows with a state", steps, [Step(job, append={"a": text[:3000]})]
    )


def compressed_inputs(rng: Random) -> Iterator[Scenario]:
    for name, (store, options) in STORAGE.items():
        for form in [JSON, CSV]:
            job = f"window {BY_PATH} {options} {FILES}"
            first, second, third = (form.log(rng, 80) for _ in range(3))
            steps = [
                Step(f"{job} a", append={"a": store(first)}),
                Step(f"sort {options} {FILES}", store(first)),
            ]
            yield Scenario(f"{name} input", steps)
            # `a` was read whole, and `b` in part. Then `b` is replaced by all of it, and `c` is new.
            job += " -o out --state state"
            part = b"".join(second.splitlines(True)[:50])
            stored = [Step(f"{job} a b", append={"a": store(first), "b": store(part)})]
            later = {"b": store(second), "c": store(third)}
            steps = [
                Step(f"{job} a b c", remove=["b"], append=later),
                Step(f"{job} --flush a b c"),
            ]
            yield Scenario(f"{name} state", steps, stored)
    text = JSON.log(rng, 80)
    job = f"window {BY_PATH} {FILES} -o out --state state"
    steps = [
        Step(f"{job} a.gz", remove=["a"], append={"a.gz": gzipped(text)[:-200]}),
        Step(f"{job} --flush a.gz", code=1),
        Step(f"{job} --flush a.gz", append={"a.gz": gzipped(text)[-200:]}),
    ]
    yield Scenario(
        "log that is being compressed",
        steps,
        [Step(f"{job} a", append={"a": text[:3000]})],
    )


def followed_logs(rng: Random) -> Iterator[Scenario]:
    for form in [JSON, CSV, LOGFMT, ACCESS]:
        lines = form.log(rng, 200, damaged=False).splitlines(True)
        header = b"".join(lines[:-200])
        a, b, c, d, e = (
            b"".join(lines[-200:][start : start + 40]) for start in range(0, 200, 40)
        )
        job = f"window {BY_PATH} {FILES} -o out --state state"
        follow = f"{job} --follow app.log"
        stored = [
            Step(follow, append={"app.log": header + a}, stop_at=40),
            Step(
                follow,
                rename={"app.log": "app.log.1"},
                append={"app.log": header + b + c[:9]},
                stop_at=80,
            ),
        ]
        # The half line is finished, and the log is rotated and compressed, while nothing runs.
        rotated = {"app.log.1.gz": gzipped(header + b + c), "app.log": header + d}
        steps = [
            Step(
                follow,
                rename={"app.log.1": "app.log.2"},
                remove=["app.log"],
                append=rotated,
                stop_at=160,
            ),
            Step(
                f"{job} --flush app.log app.log.1.gz app.log.2", append={"app.log": e}
            ),
        ]
        yield Scenario(f"followed {form.name} log", steps, stored)


# Each group of scenarios, and a word that `window --help` has in the releases that can run it.
GROUPS: dict[Callable[[Random], Iterator[Scenario]], str] = {
    long_log: "--size",
    windows: "--size",
    damaged_input: "--size",
    sort_and_advise: "--size",
    partials: "--partial",
    nodes: "--size",
    odd_requests: "--size",
    window_states: "--state",
    pipe_state: "--state",
    node_states: "--state",
    node_names: "--state",
    conditions: "--where",
    chosen_events_and_rows: "--fill",
    input_formats: "--input",
    output_formats: "chart",
    compressed_inputs: "--encoding",
    followed_logs: "--follow",
}
