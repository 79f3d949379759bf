"""Submit the backfill to two executor processes on loopback, and kill some of them."""

import json
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
VENV = ROOT / "target/venv"
TIMEOUT = 300
# So small that the tests' files are split wherever the example allows it.
SHARD_BYTES = 200_000
SETTINGS = {
    "spark.sql.files.maxPartitionBytes": str(SHARD_BYTES),
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.log.level": "ERROR",
    "spark.eventLog.enabled": "true",
    "spark.eventLog.compress": "false",
    "spark.eventLog.rolling.enabled": "false",
    # A killed executor's output is gone: asking again for it only costs time.
    "spark.shuffle.io.maxRetries": "0",
}

# Stands in for highwater. In each step it stalls once, in an executor that has already
# finished a task of that step, so that a kill loses both running and finished work.
STALLING = """#!/bin/sh
if [ -e "ran-$1" ] && mkdir {folder}/"stalled-$1" 2>/dev/null; then
    echo $$ >{folder}/pid && mv {folder}/pid {folder}/"pid-$1"
    exec sleep {timeout}
fi
touch "ran-$1"
exec {binary} "$@"
"""


class Backfill:
    """One run of the example, with everything that it writes in `folder`."""

    def __init__(self, folder: Path, process: subprocess.Popen[bytes]) -> None:
        self.folder = folder
        self.process = process

    def wait(self) -> int:
        return self.process.wait(TIMEOUT)

    def log(self) -> str:
        """spark-submit mixes the program's standard error into its output."""
        return (self.folder / "log").read_text(encoding="utf-8", errors="replace")

    def rows(self) -> list[bytes]:
        parts = self.folder.glob("rows/part-*")
        return sorted(row for part in parts for row in part.read_bytes().splitlines())

    def events(self, kind: str) -> list[dict[str, Any]]:
        """Spark's own record of the run."""
        (log,) = self.folder.glob("app-*")
        events = map(json.loads, log.read_bytes().splitlines())
        return [event for event in events if event["Event"] == f"SparkListener{kind}"]

    def kill_executor_in(self, step: str) -> None:
        """Wait for a task to stall in `step`, and kill the executor that runs it."""
        marker = self.folder / f"pid-{step}"
        deadline = time.monotonic() + TIMEOUT
        while not marker.exists():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise AssertionError(f"no {step} task stalled:\n{self.log()}")
            time.sleep(0.1)
        task = int(marker.read_text())
        lineage = list(ancestors(task))
        below_this_job = lineage[: lineage.index(self.process.pid)]
        (executor,) = filter(is_executor, below_this_job)
        os.kill(executor, signal.SIGKILL)
        with suppress(ProcessLookupError):
            os.kill(task, signal.SIGKILL)


def ancestors(pid: int) -> Iterator[int]:
    while pid > 1:
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        yield pid


def is_executor(pid: int) -> bool:
    return b"CoarseGrainedExecutorBackend" in Path(f"/proc/{pid}/cmdline").read_bytes()


def stalling(binary: Path, folder: Path) -> Path:
    script = folder / "stalling-highwater"
    paths = {"binary": shlex.quote(str(binary)), "folder": shlex.quote(str(folder))}
    script.write_text(STALLING.format(timeout=TIMEOUT, **paths))
    script.chmod(0o755)
    return script


@contextmanager
def submit(
    binary: Path, inputs: list[Path], options: list[str], folder: Path
) -> Iterator[Backfill]:
    settings = SETTINGS | {"spark.eventLog.dir": str(folder)}
    argv = [
        VENV / "bin/spark-submit",
        "--master=local-cluster[2,1,1024]",
        *(f"--conf={name}={value}" for name, value in settings.items()),
        ROOT / "examples/spark_backfill.py",
        *inputs,
        folder / "rows",
        *options,
    ]
    env = {
        name: value for name, value in os.environ.items() if name != "SPARK_HOME"
    } | {
        "HIGHWATER": str(binary),
        "LC_ALL": "C.UTF-8",
        "PYSPARK_PYTHON": str(VENV / "bin/python"),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "SPARK_LOCAL_DIRS": str(folder),
        # The JVMs are short-lived: quick to start matters more than quick to run.
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            list(map(str, argv)),
            cwd=folder,
            env=env,
            stdout=log,
            stderr=log,
            process_group=0,
        )
    try:
        yield Backfill(folder, process)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
