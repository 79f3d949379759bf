"""Measure highwater against DuckDB, Polars and itself, and print a Markdown table.

Needs Linux, Python 3.11 and GNU time. All the inputs take 10 GB, of which 5.5 GB are
for `tenfold`. A wrong row is exit 1; a missed goal is only a line below the table.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import follow
import report
import verify
from growth import growth_jobs
from jobs import HERE, Commands, Job, format_jobs, joining_jobs, node_jobs, pipe_jobs
from measure import ROWS, Command, Input, Sample, main_share, run
from questions import question_jobs

ROOT = HERE.parent
VENV = ROOT / "target/venv"


def build() -> Path:
    cargo = "cargo build --release --locked --message-format=json-render-diagnostics"
    messages = subprocess.check_output(cargo.split(), cwd=ROOT).splitlines()
    built = (json.loads(message).get("executable") for message in messages)
    return Path(next(filter(None, built)))


def install_peers() -> None:
    if not (VENV / "bin/pip").exists():
        venv.create(VENV, with_pip=True)
    pip = [str(VENV / "bin/pip"), "install", "-qq", "-r", "requirements.txt"]
    subprocess.run(pip, cwd=HERE, check=True)


def generate(source: Input) -> None:
    if not source.path.exists():
        print(f"making {source.path}", file=sys.stderr)
        argv = (VENV / "bin/python", HERE / "generate.py", source.kind, source.count)
        subprocess.run([*map(str, argv), source.path], check=True)


def check_expressions(binary: Path) -> None:
    if subprocess.call([VENV / "bin/python", HERE / "expressions.py", binary]) != 0:
        sys.exit(1)


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.answers: dict[tuple[str, ...], Path] = {}

    def answer(self, command: Command) -> Path:
        if command.argv not in self.answers:
            generate(command.input)
            folder = self.scratch / f"answer-{len(self.answers)}"
            run(command, folder)
            self.answers[command.argv] = folder / ROWS
        return self.answers[command.argv]

    def measure(self, job: Job, runs: int) -> list[list[Sample]]:
        """Samples of the job's command, then of each that it is compared with."""
        commands = [job.command, *(other.command for other in job.against)]
        folder = self.scratch / "run"
        # The run that is checked is not timed: it fills the page cache.
        for command in commands:
            generate(command.input)
            run(command, folder)
            if command.same_as:
                verify.check(command, folder, self.answer(command.same_as))
        # Taking turns spreads a drift in the machine's speed over all sides.
        samples: list[list[Sample]] = [[] for _ in commands]
        for turn in range(runs * job.repeat):
            order = list(zip(commands, samples, strict=True))
            for command, taken in reversed(order) if turn % 2 else order:
                taken.append(run(command, folder))
        return samples


def all_jobs(commands: Commands) -> dict[str, Job]:
    return (
        pipe_jobs(commands)
        | format_jobs(commands)
        | joining_jobs(commands)
        | question_jobs(commands)
        | growth_jobs(commands)
        | node_jobs(commands)
        | {"follow": follow.backlog_job(commands)}
    )


def arguments() -> argparse.Namespace:
    names = list(all_jobs(Commands(Path(), Path(), Path(), 1)))
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", default=names, help=", ".join(names))
    add("--runs", type=int, default=5, metavar="N", help="least runs (default: 5)")
    add(
        "--data",
        type=Path,
        default=ROOT / "target/bench",
        metavar="DIR",
        help="where inputs are kept (default: target/bench)",
    )
    add("--binary", type=Path, metavar="PATH", help="measure this instead of building")
    add("--scale", type=float, default=1, metavar="F", help="0.01 for a quick trial")
    args = parser.parse_args()
    if unknown := set(args.names) - set(names):
        parser.error(f"no job {', '.join(unknown)}; there are {', '.join(names)}")
    if args.runs < 1 or args.scale <= 0:
        parser.error("--runs and --scale must be above 0")
    return args


def main() -> None:
    args = arguments()
    if not shutil.which("time"):
        sys.exit("GNU time is needed to measure memory: apt install time")
    binary = args.binary.resolve() if args.binary else build()
    install_peers()
    args.data.mkdir(parents=True, exist_ok=True)
    commands = Commands(binary, VENV / "bin/python", args.data.resolve(), args.scale)
    jobs = all_jobs(commands)

    print(report.heading(commands, args.runs), flush=True)
    # Beside the inputs, because syncing costs nothing where /tmp is in memory.
    with tempfile.TemporaryDirectory(dir=commands.data) as scratch:
        bench = Bench(Path(scratch))
        notes: list[str] = []
        for name in dict.fromkeys(args.names):
            job = jobs[name]
            if name == "follow":
                generate(job.command.input)
                result = follow.backlog(commands, job, args.runs, bench.scratch / name)
                notes += follow.live_figures(commands, bench.scratch)
            else:
                if name == "routes":
                    check_expressions(binary)
                ours, *others = bench.measure(job, args.runs)
                result = report.Result(job, ours, others)
                if job.most_main_share:
                    shares = [main_share(job.command, bench.scratch) for _ in ours]
                    notes.append(report.share_note(job, shares))
            print(result.row(), flush=True)
            notes += result.missed_goals()
    print("", *(f"- {note}" for note in notes), sep="\n")


if __name__ == "__main__":
    main()
