"""Run `highwater window` over more logs than one machine can read, on Apache Spark.

    spark-submit spark_backfill.py INPUT... OUTPUT --size 1m [MORE WINDOW OPTIONS]

The inputs hold one JSON event a line. The rows go to the new folder OUTPUT, and the
totals to standard output. The binary is $HIGHWATER, or else the one on the PATH; it
is shipped to the executors, so it must be able to run there.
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
from itertools import takewhile
from typing import NoReturn

from pyspark import RDD
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.functions import col, input_file_name

# Counters and messages travel as lines among the partials, under routes that begin
# with "#". An accumulator would count a shard again whenever Spark repeats its task.
WITH_REPORTS = r"""
stats=$(mktemp) || exit 125
{ log=$("$@" --stats "$stats" 2>&1 >&3); code=$?; } 3>&1
printf '#stats\t%s\n' "$(tr -d '\n' <"$stats")"
printf '%s' "$log" | awk '{ print "#log\t" $0 }'
rm "$stats"
exit $code
"""


def as_text(line: bytes) -> str:
    """`pipe` takes only text, so bytes that are not UTF-8 become a control character.

    The line stays invalid JSON and is rejected, as in a single run. With U+FFFD, which
    Spark would put there, it would be accepted under a key that it never had.
    """
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode(errors="replace").replace("\ufffd", "\x1a")


def by_route(shard: int, lines: Iterable[str]) -> Iterator[tuple[str, tuple[int, str]]]:
    try:
        for line in lines:
            route, _, rest = line.partition("\t")
            yield route, (shard, rest)
    except PySparkRuntimeError as error:
        # Exit 1 is highwater's verdict on the input, which another try cannot change.
        if (error.getMessageParameters() or {}).get("error_code") != "1":
            raise
        yield "#failed", (shard, "")


def totals(reports: list[tuple[str, tuple[int, str]]], text: DataFrame) -> Counter[str]:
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


def read_options(options: list[str]) -> argparse.Namespace:
    """Refuse the options that would act on an executor's own files or clock."""
    refused = ["--output", "--late", "--rejects", "--stats", "--state", "--idle"]
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("-q", action="store_true")
    parser.add_argument("-o", dest="output")
    for flag in [*refused, "--time"]:
        parser.add_argument(flag)
    given, _ = parser.parse_known_args(options)
    for flag in refused:
        if getattr(given, flag[2:]) is not None:
            refuse(f"{flag} cannot be used on Spark")
    return given


def refuse(problem: str) -> NoReturn:
    print(
        f"{problem}: the inputs come first, the rows go to OUTPUT, and the totals to"
        " standard output",
        file=sys.stderr,
    )
    sys.exit(2)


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
    if trial.stdout:
        refuse("a file is named among the options")

    spark = SparkSession.builder.appName("highwater backfill").getOrCreate()
    # No two files share a shard: each may have its own time field, or be all bad.
    spark.conf.set("spark.sql.files.openCostInBytes", "1t")
    if given.time is None:
        # A file's first event says which field has its times, so it must stay whole.
        spark.conf.set("spark.sql.files.maxPartitionBytes", "1t")
        print("each file is one shard; --time lets Spark split them", file=sys.stderr)
    context = spark.sparkContext
    context.addFile(binary)
    # Shipped files land in an executor's working folder; a local master has none.
    local = re.fullmatch(r"local(\[.*\])?", str(context.master))
    program = os.path.abspath(binary) if local else f"./{os.path.basename(binary)}"

    text = spark.read.text(inputs, lineSep="\n")
    raw = text.select(col("value").cast("binary")).rdd
    events: RDD[str] = raw.map(lambda row: as_text(row[0]))
    routed = (
        events.pipe(
            shlex.join(["sh", "-c", WITH_REPORTS, "sh", program, *window]),
            checkCode=True,
        )
        .mapPartitionsWithIndex(by_route)
        .partitionBy(max(events.getNumPartitions(), 1))
    )
    counters = totals(routed.filter(lambda pair: pair[0][0] == "#").collect(), text)
    (
        routed.filter(lambda pair: pair[0][0] != "#")
        .map(lambda pair: f"{pair[0]}\t{pair[1][1]}")
        .pipe(shlex.join([program, "merge"]), checkCode=True)
        .saveAsTextFile(output)
    )
    print(json.dumps(counters))


if __name__ == "__main__":
    main()
