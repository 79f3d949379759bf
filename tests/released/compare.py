"""Check that a new build behaves as a released one: compare.py OLD_BINARY NEW_BINARY [TEXT].

Standard output, exit codes and output files must be the same bytes. Differences on standard error
are only reported. TEXT picks the scenarios whose description has it. Scenarios that need what
OLD does not have in its help are skipped.
"""

import argparse
import itertools
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

from scenarios import GROUPS, Scenario, Step

PATIENCE_SECONDS = 60
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name != "HIGHWATER_BARE"
}
# An error that lists the known request types, options or functions grows with every new one.
GROWING_TEXT = re.compile(
    rb'("code": ?\d+, ?"text": ?")(?:[^"\\]|\\.)*no_such(?:[^"\\]|\\.)*'
)
# Where a release was wrong, a difference is only a note. f0445ee never wrote a flushed session
# again that an event had joined ahead of the watermark.
CORRECTED = ("node (--gap 25s --max-delay 5s --key n.x --per-key --max-jump 3m",)
# As a line's `last`, the chart of f0445ee gave a value from before the chart's last window.
LAST_IN_A_CHART = re.compile(r"(?m)(│.*?) +\S+$".encode())

Observed = dict[str, bytes]


def wait_for_save(follower: subprocess.Popen[bytes], state: Path, events: int) -> None:
    """Give up if the run ends or is stuck. Its exit code and its files then show what is wrong."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while follower.poll() is None and time.monotonic() < deadline:
        read = state.exists() and re.search(rb'"read":(\d+)', state.read_bytes())
        if read and int(read[1]) >= events:
            return
        time.sleep(0.01)


def run(binary: Path, step: Step, folder: Path) -> Observed:
    for name, new_name in step.rename.items():
        (folder / name).rename(folder / new_name)
    for name in step.remove:
        (folder / name).unlink()
    for name, added in step.append.items():
        with (folder / name).open("ab") as file:
            file.write(added)
    command, pipe = [str(binary), *shlex.split(step.args)], subprocess.PIPE
    with subprocess.Popen(
        command, cwd=folder, env=ENVIRONMENT, stdin=pipe, stdout=pipe, stderr=pipe
    ) as process:
        try:
            if step.stop_at is not None:
                wait_for_save(process, folder / "state/state", step.stop_at)
                process.terminate()
            stdout, stderr = process.communicate(step.stdin, PATIENCE_SECONDS)
        finally:
            process.kill()
    if "--format chart" in step.args and b"  peak  " in stdout:
        stdout = LAST_IN_A_CHART.sub(rb"\1", stdout)
    return {
        "exit code": b"%d" % process.returncode,
        "stdout": GROWING_TEXT.sub(rb"\1", stdout),
        "stderr": stderr,
        **{
            f"file {path.name}": path.read_bytes()
            for path in folder.iterdir()
            if path.is_file()
        },
    }


def run_and_kill(binary: Path, step: Step, folder: Path) -> None:
    """Kill a node once it has answered every request, so that they are still in its journal."""
    command = [str(binary), *shlex.split(step.args)]
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=folder, env=ENVIRONMENT, stdin=pipe, stdout=pipe, stderr=nowhere
    ) as node:
        assert node.stdin and node.stdout
        watchdog = threading.Timer(PATIENCE_SECONDS, node.kill)
        watchdog.daemon = True
        watchdog.start()
        for request in step.stdin.splitlines(keepends=True):
            node.stdin.write(request)
            node.stdin.flush()
            assert node.stdout.readline(), f"no reply to {request!r}"
        watchdog.cancel()
        node.kill()


def first_difference(old: bytes | None, new: bytes | None) -> str:
    if old is None or new is None:
        return f"    missing in the {'old' if old is None else 'new'} run"
    pairs = itertools.zip_longest(
        old.splitlines(True), new.splitlines(True), fillvalue=b""
    )
    number, (was, now) = next(
        (n, pair) for n, pair in enumerate(pairs, 1) if pair[0] != pair[1]
    )
    start = max(0, len(os.path.commonprefix([was, now])) - 150)
    return f"    line {number}\n    old {was[start:][:300]!r}\n    new {now[start:][:300]!r}"


def check_exit_code(step: Step, seen: Observed) -> None:
    """A mistyped scenario would be refused by both builds alike, and compare nothing."""
    code = step.code if step.stop_at is None else 128 + signal.SIGTERM
    assert int(seen["exit code"]) == code, (step.args, seen["stderr"])


def observe(old: Path, new: Path, scenario: Scenario) -> list[list[Observed]]:
    """Both builds run in the same folder, since the state of a followed log has its full path."""
    with tempfile.TemporaryDirectory() as root:
        folder, copy = Path(root, "work"), Path(root, "copy")
        folder.mkdir()
        for step in scenario.stored:
            if step.killed:
                run_and_kill(old, step, folder)
            else:
                check_exit_code(step, run(old, step, folder))
        shutil.copytree(folder, copy)
        was = [run(old, step, folder) for step in scenario.compared]
        shutil.rmtree(folder)
        copy.rename(folder)
        return [was, [run(new, step, folder) for step in scenario.compared]]


def keep_accepted_trials(step: Step, was: Observed, now: Observed) -> None:
    """Leave only the trials that the release accepted, each on a line with its `configure`."""
    sent, old, new = (
        re.findall(rb'(?s).*?"flush(?:_ok)?"[^\n]*\n?', text)
        for text in (step.stdin, was["stdout"], now["stdout"])
    )
    accepted = [number for number, trial in enumerate(old) if b"configure_ok" in trial]
    assert len(accepted) > len(sent) / 4, "the release refused most trials"
    for seen, replies in [(was, old), (now, new)]:
        if len(replies) == len(sent):
            seen["stdout"] = b"\n".join(
                replies[number].replace(b"\n", b" ") + sent[number].splitlines()[0]
                for number in accepted
            )


def compare(old: Path, new: Path, scenario: Scenario) -> tuple[list[str], list[str]]:
    """Return the differences that fail the check, and those on standard error."""
    failures: list[str] = []
    notes: list[str] = []
    for step, was, now in zip(
        scenario.compared, *observe(old, new, scenario), strict=True
    ):
        check_exit_code(step, was)
        if scenario.has_trials:
            keep_accepted_trials(step, was, now)
        for part in sorted(was.keys() | now.keys()):
            if was.get(part) != now.get(part):
                where = f"{part} of {scenario.topic}: highwater {step.args}"
                report = f"{where}\n{first_difference(was.get(part), now.get(part))}"
                is_note = part == "stderr" or scenario.topic.startswith(CORRECTED)
                (notes if is_note else failures).append(report)
    return failures, notes


def scenarios_for(old: Path, new: Path) -> list[Scenario]:
    old_help, new_help = (
        subprocess.check_output([binary, "window", "--help"], text=True)
        for binary in (old, new)
    )
    scenarios: list[Scenario] = []
    for group, word in GROUPS.items():
        assert word in new_help, f"the new build's help lacks {word}"
        if word in old_help:
            scenarios += group(Random(group.__name__))
        else:
            print(f"skipped: {group.__name__}, since the release lacks {word}")
    return scenarios


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("text", nargs="?", default="")
    args = parser.parse_args()
    old, new = args.old.resolve(), args.new.resolve()
    scenarios = [
        scenario
        for scenario in scenarios_for(old, new)
        if args.text in scenario.description()
    ]
    if not scenarios:
        parser.error(f"no scenario has {args.text!r}")

    failures: list[str] = []
    notes: list[str] = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for failed, noted in pool.map(lambda one: compare(old, new, one), scenarios):
            failures += failed
            notes += noted
    for label, reports in [("note", notes), ("DIFFERENT", failures)]:
        for report in reports:
            print(f"{label}: {report}")
    runs = sum(len(scenario.compared) for scenario in scenarios)
    print(
        f"{runs} runs compared: {len(failures)} differences, and {len(notes)} on standard error"
    )
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
