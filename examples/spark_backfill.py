"""Run `highwater window` over more logs than one machine can read, on Apache Spark.

    spark-submit spark_backfill.py INPUT... OUTPUT --size 1m [MORE WINDOW OPTIONS]

The rows go to the new folder OUTPUT, and the totals to standard output. The binary is
$HIGHWATER, or else the one on the PATH; it is shipped to the executors, so it must be
able to run there. docs/backfills.md says which files are split.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn, cast
from urllib.parse import unquote, urlsplit

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql.functions import col, input_file_block_start, input_file_name

# A route, and a shard's number with a partial. Counters and messages travel the same
# way, under routes that begin with "#". An accumulator would count a shard again
# whenever Spark repeats its task.
Routed = tuple[str, tuple[int, str]]

REFUSED = {
    "--output": "the rows go to OUTPUT",
    "--stats": "the totals go to standard output",
    "--late": "nothing is late in a backfill",
    "--rejects": "it would write to the executors' disks",
    "--state": "it would write to the executors' disks",
    "--idle": "it would go by the executors' clocks",
    "--max-lag": "it would go by the executors' clocks",
    "--follow": "the job would never end",
    "--encoding": "Spark looks for newlines as in UTF-8, so convert the files first",
    "--lookup": "its table would not reach the executors",
    "--year": "a shard cannot tell in which year it begins",
}

# How UTF-16, gzip and zstd begin. Their bytes cannot be cut at newlines.
NOT_LINES = (b"\xff\xfe", b"\xfe\xff", b"\x1f\x8b", b"\x28\xb5\x2f\xfd")
BEGINS_AN_OBJECT = re.compile(rb'(^|\r)(\xef\xbb\xbf)?[ \t\[,\0]*\{\s*(["}]|$)')


def objection(first_lines: list[bytes], assumes_json: bool) -> str | None:
    """Why a file that begins so would not give the rows of a single run."""
    if first_lines[0].startswith(NOT_LINES):
        return (
            "Spark cannot read UTF-16, and knows compressed files only by their names"
        )
    is_json = any(map(BEGINS_AN_OBJECT.search, first_lines))
    if assumes_json and not is_json and b"".join(first_lines).strip():
        return "this does not begin as JSON; name its format with --input"
    return None


def window_of_shard(
    command: list[str],
    env: dict[str, str],
    assumes_json: bool,
    shard: int,
    rows: Iterable[Row],
) -> Iterator[Routed]:
    """`RDD.pipe` takes only text, and would change the bytes that are not UTF-8."""
    rows = iter(rows)
    if not (head := list(islice(rows, 100))):
        return
    first_lines = [bytes(row.line) for row in head]
    if head[0].offset == 0 and (why := objection(first_lines, assumes_json)):
        yield from [("#log", (shard, why)), ("#failed", (shard, ""))]
        return
    with TemporaryDirectory() as folder:
        partials, stats, log = (Path(folder, name) for name in ("out", "stats", "log"))
        argv = [*command, "--output", str(partials), "--stats", str(stats)]
        code = feed(argv, env, chain(first_lines, (row.line for row in rows)), log)
        messages = log.read_text("utf-8", "replace").splitlines()
        yield from (("#log", (shard, message)) for message in messages)
        # Exit 1 is highwater's verdict on the input, which another try cannot change.
        if code == 1:
            yield "#failed", (shard, "")
            return
        if code != 0:
            raise subprocess.CalledProcessError(code, argv)
        yield "#stats", (shard, stats.read_text())
        with partials.open(encoding="utf-8", newline="\n") as lines:
            for line in lines:
                route, _, rest = line.rstrip("\n").partition("\t")
                yield route, (shard, rest)


def feed(
    argv: list[str], env: dict[str, str], lines: Iterator[bytes], log: Path
) -> int:
    """No newline is added at the end, since lines may end in carriage returns."""
    with log.open("wb") as errors:
        child = subprocess.Popen(
            argv, env=os.environ | env, stdin=subprocess.PIPE, stderr=errors
        )
    assert child.stdin
    with suppress(BrokenPipeError), child.stdin:
        child.stdin.write(next(lines))
        child.stdin.writelines(b"\n" + line for line in lines)
    return child.wait()


def totals(reports: list[Routed], text: DataFrame) -> Counter[str]:
    """Add up the shards' counters, or stop the job if a shard could not be used."""
    for route, (shard, message) in reports:
        if route == "#log":
            print(f"shard {shard}: {message}", file=sys.stderr)
    if failed := sorted(shard for route, (shard, _) in reports if route == "#failed"):
        names = text.select(input_file_name()).rdd
        files = names.context.runJob(names, lambda rows: [next(iter(rows))[0]], failed)
        sys.exit(
            "\n".join(f"shard {n}, from {f}, failed" for n, f in zip(failed, files))
            + "\nNo rows were written. Mend or leave out that input, and run again."
        )
    counters = Counter(read=0, accepted=0, late=0, rejected=0)
    for route, (_, stats) in reports:
        if route == "#stats":
            counters.update(json.loads(stats))
    counters["partials"] = counters.pop("rows_written", 0)
    return counters


def skipped_files(spark: SparkSession, inputs: list[str], text: DataFrame) -> set[str]:
    """The files at or below `inputs` that are not empty, and that `text` lacks."""
    hadoop = cast(Any, spark)._jvm.org.apache.hadoop.fs
    settings = cast(Any, spark)._jsc.hadoopConfiguration()
    found = set()
    for pattern in map(hadoop.Path, inputs):
        system = pattern.getFileSystem(settings)
        pending = list(system.globStatus(pattern) or [])
        while pending:
            entry = pending.pop()
            if entry.isDirectory():
                pending.extend(system.listStatus(entry.getPath()))
            elif entry.getLen() > 0:
                found.add(entry.getPath().toUri().getPath())
    return found - {unquote(urlsplit(uri).path) for uri in text.inputFiles()}


def read_options(options: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-q", action="store_true")
    parser.add_argument("-o", dest="output")
    parser.add_argument("--input", type=str.lower)
    reading = "--time --tz --input-tz --pattern --separator --header --multiline"
    for flag in [*REFUSED, *reading.split()]:
        parser.add_argument(flag, nargs="?", const="")
    given, _ = parser.parse_known_args(options)
    for flag, reason in REFUSED.items():
        if getattr(given, flag[2:].replace("-", "_")) is not None:
            refuse(f"{flag} cannot be used on Spark: {reason}")
    return given


def refuse(problem: str) -> NoReturn:
    print(problem, file=sys.stderr)
    sys.exit(2)


def can_split(given: argparse.Namespace) -> bool:
    """Whether a line means the same without the lines above it."""
    if given.input == "access":
        return True
    # A table needs its header, and an hour that the clocks repeat the event before it.
    # An event of several lines could be cut in two.
    needs_more = [
        given.separator,
        given.header,
        given.tz,
        given.input_tz,
        given.multiline,
    ]
    if given.input in ("csv", "tsv", "w3c", "container") or needs_more != [None] * 5:
        return False
    # Without --time, a file's first event says which field has its times.
    return given.time is not None or (given.input == "text" and given.pattern is None)


def main() -> None:
    paths = list(takewhile(lambda arg: not arg.startswith("-"), sys.argv[1:]))
    if len(paths) < 2:
        sys.exit(__doc__)
    *inputs, output = paths
    window = ["window", "--partial", *sys.argv[1 + len(paths) :]]
    given = read_options(window)
    binary = shutil.which(os.environ.get("HIGHWATER", "highwater"))
    if binary is None:
        sys.exit("highwater was not found: put it on the PATH, or set HIGHWATER")
    # A mistake in the options shows here, before any executor starts.
    trial = subprocess.run(
        [binary, *window], input=b"", stdout=subprocess.PIPE, check=False
    )
    if trial.returncode:
        sys.exit(trial.returncode)
    if b'"events":0,' not in trial.stdout.splitlines()[-1]:
        refuse("a file is named among the options: the inputs come first, then OUTPUT")

    spark = SparkSession.builder.appName("highwater backfill").getOrCreate()
    # No two files share a shard: each may have its own time field, or be all bad.
    spark.conf.set("spark.sql.files.openCostInBytes", "1t")
    splits = can_split(given)
    if not splits:
        spark.conf.set("spark.sql.files.maxPartitionBytes", "1t")
        print("with these options, each file is one shard", file=sys.stderr)
    # A shard must not guess a format of its own.
    assumes_json = splits and given.input is None and given.pattern is None
    if assumes_json:
        window += ["--input", "json"]
    context = spark.sparkContext
    context.addFile(binary)
    # Shipped files land in an executor's working folder; a local master has none.
    local = re.fullmatch(r"local(\[.*\])?", str(context.master))
    program = os.path.abspath(binary) if local else f"./{os.path.basename(binary)}"

    # Both steps must have the same rules for time zones.
    env = {"TZDIR": os.environ["TZDIR"]} if "TZDIR" in os.environ else {}

    text = spark.read.text(inputs, lineSep="\n", recursiveFileLookup=True)
    if skipped := sorted(skipped_files(spark, inputs, text)):
        sys.exit(
            f"Spark passes over names that begin with _ or .: {', '.join(skipped)}\n"
            "Rename those, or give a pattern that leaves them out."
        )
    shards = text.select(
        col("value").cast("binary").alias("line"),
        input_file_block_start().alias("offset"),
    ).rdd
    routed = shards.mapPartitionsWithIndex(
        partial(window_of_shard, [program, *window], env, assumes_json)
    ).partitionBy(max(shards.getNumPartitions(), 1))
    counters = totals(routed.filter(lambda pair: pair[0][0] == "#").collect(), text)
    (
        routed.filter(lambda pair: pair[0][0] != "#")
        .map(lambda pair: f"{pair[0]}\t{pair[1][1]}")
        .pipe(shlex.join([program, "merge"]), env, checkCode=True)
        .saveAsTextFile(output)
    )
    print(json.dumps(counters))


if __name__ == "__main__":
    main()
