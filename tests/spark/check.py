"""Test examples/spark_backfill.py on real Spark. Needs Linux and Java 17.

The binary is $HIGHWATER, or else a debug build. The events are the flights under
$HIGHWATER_TEST_DATA, or else generated ones.
"""

import csv
import io
import json
import os
import random
import subprocess
import tempfile
import unittest
import venv
from pathlib import Path

from cluster import ROOT, SHARD_BYTES, VENV, Backfill, stalling, submit

BINARY = Path(os.environ.get("HIGHWATER", ROOT / "target/debug/highwater")).resolve()
ODD_FIELD = """the "größe" of 'it' $HOME"""
AGGREGATES = "count,sum:distance,max:dep_delay,p50:dep_delay,distinct:carrier"
COMMON = ["--time", "sched_dep", "--agg", AGGREGATES]
# Without --lenient, the last of the bad lines stops a run.
LENIENT = [*COMMON, "--lenient"]
TIME = b'"sched_dep":"2013-03-08T12:00:00Z"'
BAD_LINES = [
    b"not JSON\n",
    b'{"origin":"no time"}\n',
    b'{%s,"origin":"not UTF-8: \xff"}\n' % TIME,
]


def setUpModule() -> None:
    if "HIGHWATER" not in os.environ:
        build = ["cargo", "build", "--locked", "--target-dir=target"]
        subprocess.run(build, cwd=ROOT, check=True)
    if not (VENV / "bin/pip").exists():
        venv.create(VENV, with_pip=True)
    pins = Path(__file__).with_name("requirements.txt")
    subprocess.run([VENV / "bin/pip", "install", "-qq", "-r", pins], check=True)


def flights() -> list[bytes]:
    if data := os.environ.get("HIGHWATER_TEST_DATA"):
        return Path(data, "data/flights.jsonl").read_bytes().splitlines(keepends=True)
    draw = random.Random(1)
    events = (
        {
            "sched_dep": 1362650400 + 100 * n - draw.randrange(20_000),
            "origin": draw.choice(["EWR", "JFK", "LGA"]),
            "dest": f"D{draw.randrange(90)}",
            "carrier": f"C{draw.randrange(15)}",
            "distance": draw.randrange(100, 3000),
            "dep_delay": draw.randrange(-20, 400),
        }
        for n in range(6000)
    )
    return [json.dumps(event).encode() + b"\n" for event in events]


def shards(job: Backfill) -> set[int]:
    tasks = (t for t in job.events("TaskEnd") if t["Task Type"] == "ShuffleMapTask")
    return {task["Task Info"]["Index"] for task in tasks}


def as_csv(cells: list[str]) -> bytes:
    row = io.StringIO()
    csv.writer(row).writerow(cells)
    return row.getvalue().encode("latin1")


class SparkBackfill(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name: str, lines: list[bytes], suffix: str = "jsonl") -> Path:
        path = self.folder / f"{name}.{suffix}"
        path.write_bytes(b"".join(lines))
        return path

    def deal(self, lines: list[bytes], files: int) -> list[Path]:
        return [self.write(f"in {n}", lines[n::files]) for n in range(files)]

    def assert_as_one_run(
        self, job: Backfill, lines: list[bytes], options: list[str], header: bytes = b""
    ) -> None:
        self.assertEqual(job.wait(), 0, job.log())
        stats = self.folder / "stats.json"
        window = [str(BINARY), "window", "-q", "--stats", str(stats), *options]
        rows = subprocess.check_output(
            window, input=header + b"".join(lines)
        ).splitlines()
        self.assertGreater(len(rows), 100)
        self.assertEqual(job.rows(), sorted(rows))

        (result,) = (line for line in job.log().splitlines() if line.startswith("{"))
        totals, expected = json.loads(result), json.loads(stats.read_text())
        del totals["partials"], expected["rows_written"]
        self.assertEqual(totals, expected)
        self.assertEqual(totals["read"], len(lines))
        self.assertEqual(totals["rejected"], len(BAD_LINES))

    def test_rows_and_counts_are_those_of_one_run(self) -> None:
        odd = {"origin": "Zürich 東京 \ufffd\u2028\t", ODD_FIELD: 7}
        members = json.dumps(odd, ensure_ascii=False).encode()[1:]
        lines = [*flights(), b"{%s,%s\r\n" % (TIME, members), *BAD_LINES]
        inputs = [
            *self.deal(lines, 2),
            self.write("empty", []),
            self.write("blank", [b"\n"]),
        ]
        options = [
            *LENIENT,
            "--size",
            "1h",
            "--key",
            "origin",
            "--agg",
            f"sum:{ODD_FIELD},late=share if dep_delay > 15",
            "--where",
            "not distance < 500",
        ]
        with submit(BINARY, inputs, options, self.folder) as job:
            self.assert_as_one_run(job, lines, options)
            self.assertRegex(job.log(), r'"filtered": ?[1-9]')
            self.assertTrue(any("東京".encode() in row for row in job.rows()))
            executors = {
                task["Task Info"]["Executor ID"] for task in job.events("TaskEnd")
            }
            self.assertEqual(len(executors), 2)
            self.assertGreater(len(shards(job)), len(inputs))

    def test_a_table_stays_whole_and_keeps_its_bytes(self) -> None:
        names = ["sched_dep", "origin", "carrier", "distance", "dep_delay"]
        header = as_csv([*names, "note"])
        # Bytes that are not UTF-8 do no harm in the note, which is not used.
        lines = [
            as_csv([*(str(event.get(name) or "") for name in names), "née\nhere"])
            for event in map(json.loads, flights())
        ]
        time = "2013-03-08T12:00:00Z"
        lines += map(as_csv, [["no time"], [time, "Zürich"], [time] * 7])
        table = self.write("table", [header, *lines], "csv")
        self.assertGreater(table.stat().st_size, SHARD_BYTES)
        options = [*LENIENT, "--input", "csv", "--size", "1h", "--key", "origin"]
        with submit(BINARY, [table], options, self.folder) as job:
            self.assert_as_one_run(job, lines, options, header)

    def test_an_executor_killed_in_each_step_changes_nothing(self) -> None:
        lines = [*BAD_LINES, *flights()]
        options = [*LENIENT, "--gap", "1h", "--key", "dest"]
        binary = stalling(BINARY, self.folder)
        with submit(binary, self.deal(lines, 5), options, self.folder) as job:
            job.kill_executor_in("window")
            job.kill_executor_in("merge")
            self.assert_as_one_run(job, lines, options)
            ends = [
                (task["Task Type"], task["Task End Reason"]["Reason"])
                for task in job.events("TaskEnd")
            ]
            self.assertIn(("ShuffleMapTask", "ExecutorLostFailure"), ends)
            self.assertIn(("ResultTask", "ExecutorLostFailure"), ends)
            # Finished shards ran again, and still counted once.
            self.assertGreater(ends.count(("ShuffleMapTask", "Success")), 5)

    def test_shards_that_cannot_be_read_stop_the_job_and_are_named(self) -> None:
        inputs = [
            self.write("good", flights()[:100]),
            self.write("bad", BAD_LINES),
            self.write("table", [b"sched_dep\n2013-03-08\n"], "csv"),
            self.write("wide", [flights()[0].decode().encode("utf-16")]),
        ]
        with submit(BINARY, inputs, [*COMMON, "--size", "1h"], self.folder) as job:
            self.assertEqual(job.wait(), 1, job.log())
            self.assertRegex(job.log(), r"shard \d, from .*/bad.jsonl, failed")
            self.assertRegex(job.log(), r"shard \d: .*not UTF-8")
            self.assertRegex(job.log(), r"shard \d: .*name its format with --input")
            self.assertRegex(job.log(), r"shard \d: Spark cannot read UTF-16")
            self.assertNotIn("good.jsonl", job.log())
            self.assertFalse((self.folder / "rows").exists())

    def test_a_name_that_spark_passes_over_is_refused(self) -> None:
        (self.folder / "logs/below").mkdir(parents=True)
        self.write("logs/_SUCCESS", [])
        for number, name in enumerate(["below/read", "below/_skipped", ".hidden"]):
            self.write(f"logs/{name}", flights()[number : number + 1])
        with submit(BINARY, [self.folder / "logs"], COMMON, self.folder) as job:
            self.assertEqual(job.wait(), 1, job.log())
            self.assertRegex(job.log(), r": \S*/.hidden.jsonl, \S*/_skipped.jsonl\n")
            self.assertFalse((self.folder / "rows").exists())

    def test_options_that_cannot_be_honoured_are_refused(self) -> None:
        source = self.write("in", flights()[:10])
        script = [VENV / "bin/python", ROOT / "examples/spark_backfill.py"]
        flags = ["-o x", "-qox", "--late=x", "--idle 1s", "--year 2013", "--follow"]
        for more in (*map(str.split, flags), ["--encoding=latin1"], [str(source)]):
            argv = [*script, source, "rows", *COMMON, "--size", "1h", *more]
            refusal = subprocess.run(
                list(map(str, argv)),
                env={**os.environ, "HIGHWATER": str(BINARY)},
                cwd=self.folder,
                capture_output=True,
                check=False,
            )
            self.assertEqual(refusal.returncode, 2, refusal.stderr)
            self.assertRegex(refusal.stderr, b"used on Spark|the inputs come first")
        self.assertEqual(list(self.folder.iterdir()), [source])


if __name__ == "__main__":
    unittest.main(verbosity=2)
