"""Measure `--follow`, which never ends by itself, by watching its files and /proc."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from jobs import REFERENCE, Commands, Job, against
from measure import ROWS, Sample, run
from report import Result, duration

LOG = "app.log"
# Each event is a second after the one before it, and so closes that one's window.
LIVE = "--size 1s --max-delay 0s --state state"
FIRST_SECOND = 1_705_312_800
# A follower saves once a second.
SAVED_WITHIN = 2
MOST_DELAY = 0.25


@dataclass
class Follower:
    process: subprocess.Popen[bytes]
    folder: Path
    events: int = 0

    def write_event(self) -> None:
        with (self.folder / LOG).open("a") as log:
            print(json.dumps({"ts": FIRST_SECOND + self.events}), file=log)
        self.events += 1

    def wait_for(self, is_complete: Callable[[Path], bool]) -> None:
        rows, deadline = self.folder / ROWS, time.monotonic() + 60
        while not (rows.exists() and is_complete(rows)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                sys.exit("--follow: rows are missing")
            time.sleep(0.001)

    def wait_for_rows(self, count: int) -> None:
        self.wait_for(lambda rows: rows.read_bytes().count(b'"count":1}\n') == count)

    def mebibytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024

    def cpu_seconds(self) -> float:
        stat = Path(f"/proc/{self.process.pid}/stat").read_text()
        user, system = stat.rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def state(self) -> os.stat_result:
        return (self.folder / "state/state").stat()


@contextmanager
def following(
    c: Commands, options: str, folder: Path, logs: str = LOG
) -> Iterator[Follower]:
    folder.mkdir(exist_ok=True)
    argv = [str(c.binary), *f"window -q --follow {options} -o {ROWS} {logs}".split()]
    with subprocess.Popen(argv, cwd=folder) as process:
        try:
            yield Follower(process, folder)
        finally:
            process.terminate()


def backlog_job(c: Commands) -> Job:
    window = c.tool(f"window {REFERENCE}", "pages", c.input("events", 5_000_000))
    reference = against("the reference job", window, least_speed=0.85)
    return Job("A backlog under `--follow`", window, [reference], repeat=3)


def backlog(c: Commands, job: Job, runs: int, folder: Path) -> Result:
    """A last event, months later, closes the windows that `window` would flush."""
    folder.mkdir()
    shutil.copy(job.command.input.path, folder / LOG)
    with (folder / LOG).open("a") as log:
        print('{"ts":"2025-01-01T00:00:00Z"}', file=log, flush=True)
        os.fsync(log)
    run(job.command, folder / "window")
    wanted = (folder / "window" / ROWS).read_bytes()
    ours, theirs = [], []
    for _ in range(runs * job.repeat):
        theirs.append(run(job.command, folder / "window"))
        (folder / ROWS).unlink(missing_ok=True)
        start = time.perf_counter()
        with following(c, REFERENCE, folder) as follower:
            follower.wait_for(lambda rows: rows.stat().st_size >= len(wanted))
            seconds = time.perf_counter() - start
            ours.append(Sample(seconds, follower.mebibytes(), len(wanted)))
        if not (folder / ROWS).read_bytes().startswith(wanted):
            sys.exit("--follow: the rows of the backlog are not those of `window`")
    return Result(job, ours, [theirs])


def delay(c: Commands, folder: Path) -> Iterator[str]:
    delays, pauses = [], random.Random(0)
    with following(c, LIVE, folder) as follower:
        follower.write_event()
        for _ in range(max(round(200 * c.scale), 3)):
            # Uneven pauses keep the lines out of step with the follower's polling.
            time.sleep(pauses.uniform(0.1, 0.4))
            start = time.perf_counter()
            follower.write_event()
            follower.wait_for_rows(follower.events - 1)
            delays.append(time.perf_counter() - start)
    yield (
        f"Under `--follow`, a row comes {duration(median(delays))} after the line that"
        f" closes its window; the worst of {len(delays)} took {duration(max(delays))}."
    )
    if max(delays) > MOST_DELAY:
        yield f"Missed: a row under `--follow`; the goal is {duration(MOST_DELAY)}."


def quiet(c: Commands, folder: Path) -> Iterator[str]:
    seconds = max(30 * c.scale, SAVED_WITHIN)
    with following(c, f"{LIVE} --idle 1s", folder) as follower:
        follower.write_event()
        follower.wait_for_rows(1)
        time.sleep(SAVED_WITHIN)
        cpu, saved = follower.cpu_seconds(), follower.state().st_mtime_ns
        time.sleep(seconds)
        share = (follower.cpu_seconds() - cpu) / seconds
        again = "writes" if follower.state().st_mtime_ns != saved else "does not write"
    yield (
        f"In {seconds:g} s of silence, a follower with `--idle` and `--state` uses"
        f" {share:.2%} of a core, and {again} its state again."
    )


def rotations(c: Commands, folder: Path) -> Iterator[str]:
    """Every rotated file is kept, so the follower has to remember each of them."""
    few = max(round(100 * c.scale), 1)
    with following(c, LIVE, folder) as follower:
        follower.write_event()
        time.sleep(SAVED_WITHIN)
        for count in range(1, 10 * few + 1):
            (folder / LOG).rename(folder / f"{LOG}-{count:08}")
            follower.write_event()
            follower.wait_for_rows(count)
            if count in (few, 10 * few):
                time.sleep(SAVED_WITHIN)
                files = len(os.listdir(f"/proc/{follower.process.pid}/fd"))
                yield (
                    f"After {count:,} rotations, a follower has"
                    f" {follower.mebibytes():.1f} MiB, {files} open files and a state"
                    f" of {follower.state().st_size:,} bytes."
                )


def busy_host(c: Commands, folder: Path, quiet_logs: int) -> tuple[float, list[float]]:
    """Gives the CPU seconds, and the MiB after a tenth of the rotations and after all.

    In each round, four busy logs get 500 lines each, and one of them is rotated. In
    every tenth, a log comes and another goes.
    """
    folder.mkdir(parents=True)
    rounds = 10 * max(round(100 * c.scale), 1)

    def write(name: str, second: int, lines: int) -> int:
        line = json.dumps({"ts": FIRST_SECOND + second, "log": name, "text": "x" * 80})
        with (folder / f"{name}.log").open("a") as log:
            log.write(f"{line}\n" * lines)
        return lines

    written = sum(write(f"quiet{number}", -1, 1) for number in range(quiet_logs))
    written += sum(write(f"busy{number}", -1, 1) for number in range(4))
    # The windows are few, so that the memory is the follower's own.
    options, sizes = "--size 1m --max-delay 1h --idle 1s", []
    with following(c, options, folder, "*.log") as follower:
        time.sleep(SAVED_WITHIN)
        for turn in range(1, rounds + 1):
            written += sum(write(f"busy{number}", turn, 500) for number in range(4))
            log = folder / f"busy{turn % 4}.log"
            log.rename(f"{log}-{turn:08}")
            log.touch()
            Path(f"{log}-{turn - 200:08}").unlink(missing_ok=True)
            if turn % 10 == 0:
                written += write(f"brief{turn}", turn, 1)
                (folder / f"brief{turn - 300}.log").unlink(missing_ok=True)
            time.sleep(0.04)
            if turn in (rounds // 10, rounds):
                sizes.append(follower.mebibytes())
        time.sleep(6)
        cpu = follower.cpu_seconds()
    rows = (folder / ROWS).read_text().splitlines()
    if sum(json.loads(row)["count"] for row in rows) != written:
        sys.exit("--follow: the rows of many logs do not count each line once")
    return cpu, sizes


def many_logs(c: Commands, folder: Path) -> Iterator[str]:
    logs = max(round(1000 * c.scale), 10)
    alone, _ = busy_host(c, folder / "alone", 0)
    cpu, (early, late) = busy_host(c, folder / "host", logs - 4)
    yield (
        f"A follower of {logs:,} logs, four of them busy, uses {cpu:.2f} s of CPU, and"
        f" {alone:.2f} s for the busy ones alone. It has {early:.1f} MiB after a tenth"
        f" of the rotations, and {late:.1f} MiB after all."
    )
    if cpu > 2 * alone or late > 1.1 * early:
        yield "Missed: many logs; the goals are twice the CPU and a tenth more memory."


def live_figures(c: Commands, scratch: Path) -> Iterator[str]:
    for figures in (delay, quiet, rotations, many_logs):
        yield from figures(c, scratch / figures.__name__)
