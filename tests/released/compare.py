"""Check that a new build behaves as a released one: compare.py OLD_BINARY NEW_BINARY [TEXT].

Standard output, exit codes and output files must be the same bytes. Differences on standard error
are only reported. TEXT picks the scenarios whose description has it.
"""

import argparse
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from scenarios import Scenario, Step, all_scenarios

PATIENCE_SECONDS = 60
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if name != "HIGHWATER_BARE"
}
# An error that lists the known request types, options or functions grows with every new one.
GROWING_TEXT = re.compile(
    rb'("code": ?\d+, ?"text": ?")(?:[^"\\]|\\.)*no_such(?:[^"\\]|\\.)*'
)

Observed = dict[str, bytes]


def run(binary: Path, step: Step, folder: Path) -> Observed:
    for name, added in step.append.items():
        with (folder / name).open("ab") as file:
            file.write(added)
    done = subprocess.run(
        [binary, *shlex.split(step.args)],
        input=step.stdin,
        cwd=folder,
        env=ENVIRONMENT,
        capture_output=True,
        timeout=PATIENCE_SECONDS,
        check=False,
    )
    return {
        "exit code": b"%d" % done.returncode,
        "stdout": GROWING_TEXT.sub(rb"\1", done.stdout),
        "stderr": done.stderr,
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


def compare(
    old: Path, new: Path, scenario: Scenario, root: Path
) -> tuple[list[str], list[str]]:
    """Return the differences that fail the check, and those on standard error."""
    old_folder, new_folder = root / "old", root / "new"
    old_folder.mkdir()
    for step in scenario.stored:
        if step.killed:
            run_and_kill(old, step, old_folder)
        else:
            seen = run(old, step, old_folder)
            assert int(seen["exit code"]) == step.code, (step.args, seen["stderr"])
    shutil.copytree(old_folder, new_folder)

    failures: list[str] = []
    notes: list[str] = []
    for step in scenario.compared:
        was, now = run(old, step, old_folder), run(new, step, new_folder)
        # A mistyped scenario would be refused by both builds alike, and compare nothing.
        assert int(was["exit code"]) == step.code, (step.args, was["stderr"])
        for part in sorted(was.keys() | now.keys()):
            if was.get(part) != now.get(part):
                where = f"{part} of {scenario.topic}: highwater {step.args}"
                report = f"{where}\n{first_difference(was.get(part), now.get(part))}"
                (notes if part == "stderr" else failures).append(report)
    return failures, notes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("text", nargs="?", default="")
    args = parser.parse_args()
    scenarios = [
        scenario for scenario in all_scenarios() if args.text in scenario.description()
    ]
    if not scenarios:
        parser.error(f"no scenario has {args.text!r}")

    failures: list[str] = []
    notes: list[str] = []
    for scenario in scenarios:
        with tempfile.TemporaryDirectory() as root:
            failed, noted = compare(
                args.old.resolve(), args.new.resolve(), scenario, Path(root)
            )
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
