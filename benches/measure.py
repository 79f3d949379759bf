"""Run one process, and take its wall time, peak memory or use of threads."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Literal

# The files that a command leaves in the folder where it runs.
ROWS = "rows"
STDOUT = "stdout"
# A peer times its own query, without the start of Python and of its library.
SECONDS = "seconds"

Kind = Literal[
    "events",
    "logs",
    "shuffled",
    "requests",
    "carts",
    "unique-carts",
    "files",
    "keys",
    "csv",
    "access",
    "gzip",
    "uuid",
    "paths",
    "kubernetes",
    "docker",
    "traces",
    "narrow",
    "wide",
]


@dataclass(frozen=True)
class Input:
    kind: Kind
    count: int
    path: Path


@dataclass(frozen=True)
class Command:
    label: str
    argv: tuple[str, ...]
    input: Input
    # "turns" sends a line only when the one before it has been answered.
    feed: Literal["file", "pipe", "turns"] = "file"
    output: Literal["rows", "unordered rows", "partials", "replies", "echoes"] = "rows"
    # The command whose rows this one must give too.
    same_as: "Command | None" = None


@dataclass(frozen=True)
class Sample:
    seconds: float
    mebibytes: float
    bytes_written: int


def run(command: Command, folder: Path) -> Sample:
    """Run `command` in `folder`, emptied first so that no saved state is left."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    # A child of Python inherits Python's peak memory as its own. A child of GNU time
    # inherits about 1 MiB.
    argv = ["time", "--format=%M", "--output=peak", *command.argv]
    with (folder / STDOUT).open("wb") as out, (folder / "stderr").open("wb") as err:
        if command.feed == "turns":
            seconds, code = take_turns(argv, command.input.path, folder, out, err)
        else:
            piped = command.input.path if command.feed == "pipe" else None
            seconds, code = run_through(argv, piped, folder, out, err)
    if code != 0:
        errors = (folder / "stderr").read_text(errors="replace")
        sys.exit(f"exit {code}: {shlex.join(command.argv)}\n{errors}")
    if (folder / SECONDS).exists():
        seconds = float((folder / SECONDS).read_text())
    written = sum(
        f.stat().st_size for f in (folder / ROWS, folder / STDOUT) if f.exists()
    )
    return Sample(seconds, int((folder / "peak").read_text()) / 1024, written)


def main_share(command: Command, folder: Path) -> float:
    """The main thread's share of the CPU time, when there are threads to spare."""
    with subprocess.Popen([*command.argv, "--threads", "16"], cwd=folder) as process:
        pid = process.pid
        # The thread's figures go when the process is reaped.
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        nanoseconds = Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]
        _, status, usage = os.wait4(pid, 0)
    if status != 0:
        sys.exit(f"status {status}: {shlex.join(command.argv)}")
    return int(nanoseconds) / 1e9 / (usage.ru_utime + usage.ru_stime)


def run_through(
    argv: list[str], piped: Path | None, folder: Path, out: IO[bytes], err: IO[bytes]
) -> tuple[float, int]:
    start = time.perf_counter()
    if piped is None:
        code = subprocess.call(argv, cwd=folder, stdout=out, stderr=err)
    else:
        with subprocess.Popen(["cat", piped], stdout=subprocess.PIPE) as cat:
            code = subprocess.call(
                argv, cwd=folder, stdin=cat.stdout, stdout=out, stderr=err
            )
    return time.perf_counter() - start, code


def take_turns(
    argv: list[str], requests: Path, folder: Path, out: IO[bytes], err: IO[bytes]
) -> tuple[float, int]:
    lines = requests.read_bytes().splitlines(keepends=True)
    start = time.perf_counter()
    with subprocess.Popen(
        argv, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=err
    ) as node:
        assert node.stdin and node.stdout
        for line in lines:
            node.stdin.write(line)
            node.stdin.flush()
            reply = node.stdout.readline()
            if not reply:
                break
            out.write(reply)
    return time.perf_counter() - start, node.returncode
