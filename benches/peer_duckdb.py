"""A job as DuckDB does it: peer_duckdb.py QUERY INPUT OUTPUT [THREADS].

Each query is given the types of the members it needs, and reads no others.
"""

import sys
import time
from pathlib import Path

import duckdb

TOTALS = "count(*) AS count, sum(bytes) AS sum_bytes, max(latency_ms) AS max_latency_ms"
PERCENTILES = """count(*) AS count, quantile_disc(latency_ms, 0.5) AS p50_latency_ms,
    quantile_disc(latency_ms, 0.99) AS p99_latency_ms"""


def read(columns: str) -> str:
    return f"read_ndjson($input, columns = {{{columns}}})"


def events(key: str) -> str:
    return read(f"ts: TIMESTAMP, {key}: VARCHAR, bytes: BIGINT, latency_ms: DOUBLE")


def rows(windows: str, key: str, seconds: str = "%S") -> str:
    """Order windows, which have the bounds `lo` and `hi`, and spell their times."""
    pattern = f"'%Y-%m-%dT%H:%M:{seconds}Z'"
    return f"""SELECT strftime(lo, {pattern}) AS window_start,
        strftime(hi, {pattern}) AS window_end, * EXCLUDE (lo, hi)
        FROM ({windows}) ORDER BY hi, lo, {key}"""


def minutes(source: str, key: str, aggregates: str = TOTALS) -> str:
    return f"""SELECT *, lo + INTERVAL 1 MINUTE AS hi FROM (
        SELECT date_trunc('minute', ts) AS lo, {key}, {aggregates}
        FROM {source} GROUP BY ALL)"""


def tumbling(source: str, key: str, aggregates: str = TOTALS) -> str:
    return rows(minutes(source, key, aggregates), key)


HTTP = "http: 'STRUCT(page VARCHAR, bytes BIGINT)'"
LOGS = f"""(SELECT ts, http.page AS "http.page", http.bytes, latency_ms
    FROM {read(f"ts: TIMESTAMP, {HTTP}, latency_ms: DOUBLE")})"""

EVENT = "STRUCT(ts TIMESTAMP, page VARCHAR, bytes BIGINT, latency_ms DOUBLE)"
REQUESTS = f"""(SELECT unnest(body.event) FROM {read(f"body: 'STRUCT(event {EVENT})'")}
    WHERE body.event IS NOT NULL)"""

STATUSES = read("ts: TIMESTAMP, status: INTEGER, latency_ms: DOUBLE")

SLIDING = f"""SELECT lo - to_minutes(back) AS lo, hi + to_minutes(59 - back) AS hi, page,
    sum(count) AS count, sum(sum_bytes) AS sum_bytes, max(max_latency_ms) AS max_latency_ms
    FROM ({minutes(events("page"), "page")}), range(60) AS steps(back) GROUP BY ALL"""

SLIDING_PERCENTILES = f"""SELECT *, lo + INTERVAL 5 MINUTE AS hi FROM (
    SELECT date_trunc('minute', ts) - to_minutes(back) AS lo, status, {PERCENTILES}
    FROM {STATUSES}, range(5) AS steps(back) GROUP BY ALL)"""

STEPS = f"""SELECT date_trunc('hour', lo) AS lo, hi + to_minutes(later) AS hi, page,
    sum(count) AS count, sum(sum_bytes) AS sum_bytes, max(max_latency_ms) AS max_latency_ms
    FROM (SELECT *, max(hi) OVER () AS newest FROM ({minutes(events("page"), "page")})),
        range(60) AS steps(later)
    WHERE minute(lo) + later < 60 AND hi + to_minutes(later) <= newest GROUP BY ALL"""

SESSIONS = f"""SELECT min(ts) AS lo, max(ts) + INTERVAL 1 MINUTE AS hi, "user", {TOTALS}
    FROM (SELECT *, count(*) FILTER (pause > INTERVAL 1 MINUTE) OVER visits AS session
        FROM (SELECT *, ts - lag(ts) OVER (PARTITION BY "user" ORDER BY ts) AS pause
            FROM {events('"user"')})
        WINDOW visits AS (PARTITION BY "user" ORDER BY ts))
    GROUP BY "user", session"""

SORT = """SELECT json FROM read_ndjson_objects($input) WITH ORDINALITY
    ORDER BY (json ->> 'ts')::TIMESTAMP, ordinality"""

PAGES = read(
    "ts: TIMESTAMP, page: VARCHAR, status: INTEGER, bytes: BIGINT, latency_ms: DOUBLE"
)
RATES = (
    f"{TOTALS}, count(*) FILTER (status >= 500) AS errors, errors / count(*) AS rate"
)

VISITS = read("ts: TIMESTAMP, user: VARCHAR, page: VARCHAR, status: INTEGER")

SILENCE = f"""WITH heard AS ({minutes(VISITS, '"user", page', "count(*)")})
    SELECT * FROM (SELECT hi AS lo, hi + INTERVAL 1 MINUTE AS hi, "user", page, 0 AS count
        FROM heard WHERE heard.hi <= (SELECT max(lo) FROM heard))
    ANTI JOIN heard USING (lo, "user", page)"""

RANKING = 'count DESC, "user"'
TOP = f"""FROM ({minutes(events('"user"'), '"user"')})
    QUALIFY row_number() OVER (PARTITION BY lo ORDER BY {RANKING}) <= 5"""

CSV = """read_csv($input, auto_detect = false, header = true, columns = {ts: TIMESTAMP,
    user: VARCHAR, page: VARCHAR, status: INTEGER, bytes: BIGINT, latency_ms: DOUBLE})"""

# Cut at spaces, the log needs no regular expression. Its offset is known to be zero.
ACCESS = """(SELECT ts, split_part(request, ' ', 2) AS path, bytes FROM read_csv($input,
    auto_detect = false, header = false, delim = ' ', quote = '"',
    timestampformat = '[%d/%b/%Y:%H:%M:%S', columns = {client: VARCHAR, ident: VARCHAR,
    user: VARCHAR, ts: TIMESTAMP, zone: VARCHAR, request: VARCHAR, status: INTEGER,
    bytes: BIGINT, referer: VARCHAR, agent: VARCHAR}))"""
SIZES = "count(*) AS count, sum(bytes) AS sum_bytes, max(bytes) AS max_bytes"

ROUTES = f"""(SELECT *, regexp_replace(page, '[0-9]+', ':id', 'g') AS route
    FROM {events("page")})"""

QUERIES = {
    "pages": tumbling(events("page"), "page"),
    "csv": tumbling(CSV, "page"),
    "access": tumbling(ACCESS, "path", SIZES),
    "users": tumbling(events('"user"'), '"user"'),
    "revisions": tumbling(events('"user"'), '"user"', f"{TOTALS}, 0 AS revision"),
    "logs": tumbling(LOGS, '"http.page"'),
    "requests": tumbling(REQUESTS, "page"),
    "percentiles": tumbling(STATUSES, "status", PERCENTILES),
    "total-percentiles": f"SELECT status, {PERCENTILES} FROM {STATUSES} GROUP BY ALL ORDER BY status",
    "sliding-percentiles": rows(SLIDING_PERCENTILES, "status"),
    "sliding": rows(SLIDING, "page"),
    "steps": rows(STEPS, "page"),
    "totals": f"SELECT page, {TOTALS} FROM {events('page')} GROUP BY ALL ORDER BY page",
    "sessions": rows(SESSIONS, '"user"', seconds="%S.%g"),
    "sort": SORT,
    "failures": tumbling(f"(FROM {PAGES} WHERE status >= 500)", "page"),
    "rates": tumbling(PAGES, "page", RATES),
    "dedup": tumbling(VISITS, "status", 'count(DISTINCT ("user", page)) AS count'),
    "silence": rows(SILENCE, '"user", page'),
    "top": rows(TOP, RANKING),
    "routes": tumbling(ROUTES, "route"),
}


def literal(text: str) -> str:
    """Binding a parameter would make DuckDB import more modules, on its own clock."""
    return "'" + text.replace("'", "''") + "'"


def main() -> None:
    name, source, output, *threads = sys.argv[1:]
    query = QUERIES[name].replace("$input", literal(source))
    form = "csv, HEADER false, QUOTE '', ESCAPE ''" if name == "sort" else "json"
    database = duckdb.connect()
    if threads:
        database.execute(f"SET threads = {int(threads[0])}")
    start = time.perf_counter()
    database.execute(f"COPY ({query}) TO {literal(output)} (FORMAT {form})")
    Path("seconds").write_text(str(time.perf_counter() - start))


if __name__ == "__main__":
    main()
