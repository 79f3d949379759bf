"""A job as Polars does it: peer_polars.py pages|users|logs INPUT OUTPUT.

Each query is given the types of the members it needs, and reads no others.
"""

import sys
from pathlib import Path
from time import perf_counter

import polars as pl

KEYS = {"pages": "page", "users": "user", "logs": "http.page"}
SECONDS = "%Y-%m-%dT%H:%M:%SZ"


def scan(source: str, key: str) -> pl.LazyFrame:
    common = pl.Schema({"ts": pl.String(), "latency_ms": pl.Float64()})
    if key != "http.page":
        schema = common | {key: pl.String(), "bytes": pl.Int64()}
        return pl.scan_ndjson(source, schema=schema)
    http = pl.Struct({"page": pl.String, "bytes": pl.Int64})
    return pl.scan_ndjson(source, schema=common | {"http": http}).with_columns(
        pl.col("http").struct.field("page").alias(key),
        pl.col("http").struct.field("bytes"),
    )


def main() -> None:
    query, source, output = sys.argv[1:]
    key, start = KEYS[query], pl.col("start")
    # Many times faster than a Datetime in the schema, which cannot state the format.
    time = pl.col("ts").str.to_datetime("%Y-%m-%dT%H:%M:%S%.3fZ", cache=False)
    began = perf_counter()
    (
        scan(source, key)
        .group_by(time.dt.truncate("1m").alias("start"), key)
        .agg(
            count=pl.len(),
            sum_bytes=pl.col("bytes").sum(),
            max_latency_ms=pl.col("latency_ms").max(),
        )
        .sort(start, key)
        .select(
            start.dt.strftime(SECONDS).alias("window_start"),
            (start + pl.duration(minutes=1)).dt.strftime(SECONDS).alias("window_end"),
            pl.exclude("start"),
        )
        .sink_ndjson(output)
    )
    Path("seconds").write_text(str(perf_counter() - began))


if __name__ == "__main__":
    main()
