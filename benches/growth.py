"""Jobs whose cost must grow no faster than they do."""

import shlex

from jobs import REFERENCE, USERS, Against, Commands, Job
from measure import ROWS, Command, Input, Kind


def shell(c: Commands, label: str, source: Input, *runs: str) -> Command:
    """`highwater window RUN INPUT` for each of `runs`; a folder stands for its files."""
    path = shlex.quote(str(source.path)) + ("/*" if source.kind == "files" else "")
    window = f"{shlex.quote(str(c.binary))} window --output {ROWS}"
    script = " && ".join(f"{window} {run} {path}" for run in runs)
    return Command(label, ("sh", "-c", script), source)


def against_a_tenth(c: Commands, title: str, *runs: str) -> Job:
    whole = shell(c, "highwater", c.input("files", 80_000), *runs)
    tenth = shell(c, "800 files", c.input("files", 8_000), *runs)
    return Job(title, whole, [Against(tenth, least_speed=0.5)])


def sums(c: Commands, label: str, kind: Kind, fields: int) -> Command:
    aggregates = ",".join(f"sum:f{n}" for n in range(fields))
    return shell(c, label, c.input(kind, 10_000), f"--size 1m --agg {aggregates}")


def growth_jobs(c: Commands) -> dict[str, Job]:
    few, many = c.input("carts", 2_000_000), c.input("unique-carts", 2_000_000)
    full_scan = shell(c, "a million names", many, "--size 1m")
    keys, save = c.input("keys", 300_000), f"{USERS} --state state"
    twice = [f"{REFERENCE} --state state"] * 2
    return {
        "names": Job(
            "Members with 4,000 names",
            shell(c, "highwater", few, "--size 1m"),
            [Against(full_scan, least_speed=0.5)],
        ),
        "files": against_a_tenth(c, "8,000 files", REFERENCE),
        "files-state": against_a_tenth(c, "The same twice, with `--state`", *twice),
        "sums": Job(
            "2,000 sums over as many fields",
            sums(c, "highwater", "wide", 2000),
            [Against(sums(c, "200 sums", "narrow", 200), least_speed=1 / 15)],
        ),
        "reopen": Job(
            "Saving 300,000 keys and opening them",
            shell(c, "highwater", keys, save, save),
            [Against(shell(c, "saving them", keys, save), most_memory=1.5)],
        ),
    }
