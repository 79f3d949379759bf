"""The benchmark's results as Markdown."""

import os
import platform
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from jobs import HERE, Commands, Job
from measure import Command, Sample

TABLE = """\
| Work | Events | Time | Per event | MiB | Against | Its time | Its MiB | Speed | Goal |
|---|--:|--:|--:|--:|---|--:|--:|--:|---|"""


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
        f"Medians of {runs} or more paired runs of whole processes; MiB is peak memory.\n"
        "Speed is highwater's events a second over the other's: more is better.\n\n"
        f"{TABLE}"
    )


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size * 0.9995:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def goal(text: str, met: bool) -> str:
    return f"{text}: {'met' if met else '**missed**'}"


def rate(command: Command, sample: Sample) -> float:
    return max(command.input.count, 1) / sample.seconds


def table_rows(
    job: Job, ours: list[Sample], others: list[list[Sample]]
) -> Iterator[str]:
    """One row for each comparison; the job's own figures are in the first."""
    count, title = job.command.input.count, job.title
    seconds = median(sample.seconds for sample in ours)
    peak = median(sample.mebibytes for sample in ours)
    if job.command.output == "partials":
        written, read = ours[0].bytes_written, job.command.input.path.stat().st_size
        title += f": {written / 1e6:.1f} MB, {written / read:.2%} of the input"
    each = duration(seconds / count) if count else ""
    own = [title, f"{count:,}", duration(seconds), each, f"{peak:.1f}"]
    goals = []
    if job.most_mebibytes:
        goals.append(goal(f"≤ {job.most_mebibytes} MiB", peak <= job.most_mebibytes))

    for other, theirs in zip(job.against, others, strict=True):
        speed = median(
            rate(job.command, a) / rate(other.command, b)
            for a, b in zip(ours, theirs, strict=True)
        )
        their_peak = median(sample.mebibytes for sample in theirs)
        if least := other.least_speed:
            goals.append(goal(f"speed ≥ {least:.2g}×", speed >= least))
        if most := other.most_memory:
            ratio = peak / their_peak
            goals.append(goal(f"memory {ratio:.2f}× ≤ {most}×", ratio <= most))
        their_time = duration(median(sample.seconds for sample in theirs))
        cells = [other.command.label, their_time, f"{their_peak:.1f}", f"{speed:.2f}×"]
        yield f"| {' | '.join([*own, *cells, '; '.join(goals)])} |"
        own, goals = [""] * len(own), []
