"""The benchmark's results as Markdown."""

import os
import platform
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from jobs import HERE, Commands, Job
from measure import Command, Sample

TABLE = """\
| Job | Events | Time | MiB | Compared with | Speed |
|---|--:|--:|--:|---|--:|"""


def heading(commands: Commands, runs: int) -> str:
    version = subprocess.check_output([commands.binary, "--version"], text=True)
    ours = version.splitlines()[0]
    python = subprocess.check_output([commands.python, "--version"], text=True).strip()
    peers = (HERE / "requirements.txt").read_text().split()
    versions = ", ".join([ours, *peers, python]).replace("==", " ")
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{versions}.\n"
        f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else 'a processor'}"
        f" ({platform.machine()}), {memory:.0f} GiB, Linux {platform.release()}.\n"
        f"Medians of {runs} or more paired runs; MiB is peak memory.\n"
        "highwater is timed as a whole process, and a peer by its query alone.\n"
        "Speed is highwater's events a second over the other's: more is better.\n\n"
        f"{TABLE}"
    )


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size * 0.9995:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def rate(command: Command, sample: Sample) -> float:
    return max(command.input.count, 1) / sample.seconds


def peak(samples: list[Sample]) -> float:
    return median(sample.mebibytes for sample in samples)


def share_note(job: Job, shares: list[float]) -> str:
    return (
        f"{job.title}: at `--threads 16`, the main thread has {median(shares):.0%} of"
        f" the CPU time; the goal is at most {job.most_main_share:.0%}."
    )


@dataclass(frozen=True)
class Result:
    job: Job
    ours: list[Sample]
    # The samples of each command that the job is compared with.
    others: list[list[Sample]]

    def speeds(self) -> Iterator[float]:
        for other, theirs in zip(self.job.against, self.others, strict=True):
            yield median(
                rate(self.job.command, a) / rate(other.command, b)
                for a, b in zip(self.ours, theirs, strict=True)
            )

    def row(self) -> str:
        command, title = self.job.command, self.job.title
        if command.output == "partials":
            share = self.ours[0].bytes_written / command.input.path.stat().st_size
            title += f", which writes {share:.1%} of the input's size"
        cells = [
            title,
            f"{command.input.count:,}",
            duration(median(sample.seconds for sample in self.ours)),
            f"{peak(self.ours):.0f}",
            "; ".join(other.command.label for other in self.job.against),
            "; ".join(f"{speed:.2f}×" for speed in self.speeds()),
        ]
        return f"| {' | '.join(cells)} |"

    def missed_goals(self) -> Iterator[str]:
        job, memory = self.job, peak(self.ours)
        missed = f"Missed: {job.title}:"
        if job.most_mebibytes and memory > job.most_mebibytes:
            yield f"{missed} {memory:.1f} MiB; the goal is {job.most_mebibytes} MiB."
        comparisons = zip(job.against, self.others, self.speeds(), strict=True)
        for other, theirs, speed in comparisons:
            beside = f"{missed} beside {other.command.label},"
            if (least := other.least_speed) and speed < least:
                yield f"{beside} {speed:.2f}× the speed; the goal is {least:.3g}×."
            if (most := other.most_memory) and (ratio := memory / peak(theirs)) > most:
                yield f"{beside} {ratio:.2f}× the memory; the goal is {most}×."
