"""Ask Apache Flink again for the answer to each recorded case. Needs a Java 17 JDK."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import venv
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
VENV = HERE.parents[1] / "target/venv"
FLINK = "apache-flink-libraries==2.3.0"
# highwater's options, and what Oracle.java calls them.
DURATIONS = {
    "size": "size",
    "slide": "slide",
    "offset": "offset",
    "gap": "gap",
    "max-delay": "ooo",
    "update-for": "lateness",
}

Json = dict[str, Any]


def install_flink() -> Path:
    """Return the folder of Flink's jars."""
    if not (VENV / "bin/pip").exists():
        venv.create(VENV, with_pip=True)
    subprocess.run([VENV / "bin/pip", "install", "-qq", FLINK], check=True)
    return next(VENV.glob("lib/*/site-packages/pyflink/lib"))


def oracle_arguments(args: list[str]) -> str:
    """Translate the options of `highwater window`."""
    found = {}
    for arg in args:
        name, _, value = arg.removeprefix("--").partition("=")
        if name in DURATIONS:
            duration = re.fullmatch(r"(-?\d+)(ms|s)", value)
            if not duration:
                sys.exit(f"cannot translate {arg}: write it as --{name}=10ms")
            unit = 1000 if duration[2] == "s" else 1
            found[DURATIONS[name]] = int(duration[1]) * unit
    kind = (
        "session" if "gap" in found else "sliding" if "slide" in found else "tumbling"
    )
    return " ".join([f"window={kind}", *(f"{k}={v}" for k, v in found.items())])


def rfc3339(millis: int) -> str:
    time = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=millis)
    digits = "milliseconds" if millis % 1000 else "seconds"
    return time.isoformat(timespec=digits).replace("+00:00", "Z")


def read_answer(path: Path) -> Json:
    rows, late_lines = [], []
    for line in map(json.loads, path.read_text().splitlines()):
        if "late_line" in line:
            late_lines.append(line["late_line"])
        else:
            bounds = {end: rfc3339(line[end]) for end in ("window_start", "window_end")}
            rows.append(line | bounds)
    return {"rows": rows, "late_lines": late_lines}


def ask_flink(cases: list[Json]) -> list[Json]:
    env = os.environ | {"FLINK_LIB": str(install_flink())}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "cases").open("w") as listing:
            for n, case in enumerate(cases):
                (folder / f"{n}.in").write_text("\n".join(case["input"]))
                options = oracle_arguments(case["args"])
                print(f"in={n}.in out={n}.out {options}", file=listing)
        subprocess.run([HERE / "run", "cases=cases"], cwd=folder, env=env, check=True)
        return [read_answer(folder / f"{n}.out") for n in range(len(cases))]


def comparable(answer: Json) -> tuple[list[str], list[int]]:
    """Flink promises no order among windows that close together."""
    rows = sorted(json.dumps(row, sort_keys=True) for row in answer["rows"])
    return rows, answer["late_lines"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    default = HERE.parent / "fixtures/flink-small.jsonl"
    parser.add_argument("cases", nargs="?", type=Path, default=default)
    parser.add_argument("--write", action="store_true", help="record the new answers")
    args = parser.parse_args()

    cases = [json.loads(line) for line in args.cases.read_text().splitlines()]
    different = 0
    for case, answer in zip(cases, ask_flink(cases), strict=True):
        if "rows" not in case or comparable(case) != comparable(answer):
            print(f"{case['name']}: Flink's answer is not the recorded one")
            different += 1
        case.update(answer)
    print(f"{len(cases) - different} of {len(cases)} answers are the same")
    if args.write:
        lines = (json.dumps(case, separators=(",", ":")) + "\n" for case in cases)
        args.cases.write_text("".join(lines))
        return 0
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
