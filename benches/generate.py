"""Write one benchmark input: generate.py KIND COUNT PATH.

Every value is a hash of the event's number, so the bytes are the same on each run,
and a shorter input is the beginning of a longer one.
"""

import sys
from pathlib import Path

import duckdb

# 500 events a second, up to 25 s out of order, from 100,000 users on 200 pages.
VALUES = """
CREATE MACRO draw(i, seed, n) AS (hash(hash(i * 16 + seed)) % n)::BIGINT;
CREATE VIEW drawn AS SELECT
    i,
    strftime(make_timestamp_ms(1705312800000 + 2 * i - draw(i, 0, 25000)),
             '%Y-%m-%dT%H:%M:%S.%gZ') AS ts,
    'u' || draw(i, 1, 100000) AS "user",
    '/p/' || draw(i, 2, 200) AS page,
    CASE draw(i, 3, 50) WHEN 0 THEN 500 WHEN 1 THEN 404 WHEN 2 THEN 404 ELSE 200 END
        AS status,
    draw(i, 4, 100000) AS bytes,
    round(1 - 150 * ln((draw(i, 5, 1000000) + 1) / 1e6), 1) AS latency_ms
FROM range({count}) AS numbers(i)
"""

EVENT = """concat('{"ts":"', ts, '","user":"', "user", '","page":"', page,
    '","status":', status, ',"bytes":', bytes, ',"latency_ms":', latency_ms, '}')"""

# The members of a line of about 300 bytes with spaces, escapes and nesting.
MEMBERS = r"""(SELECT
    i,
    concat('"ts": "', ts, '"') AS stamp,
    concat('"level": "', if(status = 200, 'info', 'error'), '"') AS level,
    concat('"message": "', CASE draw(i, 7, 4)
        WHEN 0 THEN 'served \"' || page || '\" from the cache'
        WHEN 1 THEN 'upstream was slow:\n\tat pool.acquire (C:\\app\\pool.js)'
        WHEN 2 THEN 'order for caf\u00e9 Müller confirmed'
        ELSE 'request completed without a retry' END, '"') AS message,
    concat('"http": {"method": "GET", "page": "', page, '", "bytes": ', bytes, '}')
        AS http,
    concat('"status": ', status) AS status,
    concat('"user": "', "user", '"') AS "user",
    concat('"trace": "', hex(hash(i + 1)), '"') AS trace,
    concat('"tags": ["web", "eu-', draw(i, 8, 3), '"]') AS tags,
    concat('"latency_ms": ', latency_ms) AS latency
FROM drawn)"""

# Four orders, as four places in a program would write them.
LOGS = f"""
SELECT concat('{{', CASE draw(i, 6, 4)
    WHEN 0 THEN concat_ws(', ', stamp, level, message, http, status, context, latency)
    WHEN 1 THEN concat_ws(', ', level, stamp, context, latency, http, status, message)
    WHEN 2 THEN concat_ws(', ', message, status, http, latency, level, context, stamp)
    ELSE concat_ws(', ', context, latency, stamp, status, message, level, http) END, '}}')
FROM (SELECT *, concat('"context": {{', concat_ws(', ', "user", trace, tags), '}}') AS context
    FROM {MEMBERS})
"""

# A new order on every line, as a hash map would write them.
SHUFFLED = f"""
SELECT concat('{{', array_to_string(list_select(
    [stamp, level, message, http, status, "user", trace, tags, latency],
    list_grade_up([hash(hash(i * 16 + n) + 1) FOR n IN range(9)])), ', '), '}}')
FROM {MEMBERS}
"""

REQUESTS = f"""
SELECT concat('{{"src":"c1","dest":"n1","body":{{"type":"process","msg_id":', i + 1,
    ',"event":', {EVENT}, ',"event_time":"', ts, '"}}}}') FROM drawn
"""
INIT = """{"src":"c1","dest":"n1","body":\
{"type":"init","msg_id":0,"node_id":"n1","node_ids":["n1"]}}\n"""
FLUSH = """{"src":"c1","dest":"n1","body":{"type":"flush"}}\n"""


def carts(names: int) -> str:
    """Lines with a member that is named after an id."""
    return f"""SELECT concat('{{"ts":"', ts, '","cart":{{"sku', draw(i, 9, {names}), '":1}}}}')
        FROM drawn"""


KEYS = """SELECT concat('{"ts":1705312800,"user":"u', i, '","bytes":', bytes,
    ',"latency_ms":', latency_ms, '}') FROM drawn"""


# The same 100,000 users, each under a name of 36 characters.
UUIDS = f"""SELECT {EVENT} FROM (SELECT * REPLACE (md5("user")::UUID AS "user") FROM drawn)"""

# Eight routes, each with one id or two.
PATHS = f"""SELECT {EVENT} FROM (SELECT * REPLACE (concat(
    '/api/', ['users', 'orders', 'carts', 'teams'][1 + draw(i, 2, 4)], '/', draw(i, 14, 1000000),
    if(draw(i, 15, 2) = 0, '/items/' || draw(i, 6, 1000), '')) AS page) FROM drawn)"""

ACCESS = """SELECT concat('10.0.', draw(i, 10, 250), '.', draw(i, 11, 250), ' - ', "user",
    strftime(ts::TIMESTAMP, ' [%d/%b/%Y:%H:%M:%S +0000] "GET '), page, ' HTTP/1.1" ',
    status, ' ', bytes, ' "https://example.com/p/', draw(i, 12, 200),
    '" "Mozilla/5.0 (X11; Linux x86_64) Firefox/', 100 + draw(i, 13, 30), '.0"')
    FROM drawn"""


# Each request as JSON in a container's log. One in a hundred is cut into two parts.
PARTS = f"""(SELECT ts, unnest(parts) AS part, generate_subscripts(parts, 1) = len(parts) AS is_last
    FROM (SELECT ts, if(i % 100 = 0, [line[:50], line[51:]], [line]) AS parts
        FROM (SELECT i, ts, {EVENT} AS line FROM drawn)))"""
KUBERNETES = (
    f"SELECT concat(ts, ' stdout ', if(is_last, 'F ', 'P '), part) FROM {PARTS}"
)
DOCKER = f"""SELECT json_object('log', part || if(is_last, chr(10), ''),
    'stream', 'stdout', 'time', ts) FROM {PARTS}"""

# Each failure has a stack trace of ten lines.
TRACES = """SELECT concat(ts, ' INFO page=', page, ' bytes=', bytes, ' latency_ms=', latency_ms,
    repeat(chr(10) || chr(9) || 'at shop.Pay.charge(Pay.java:41)', if(status = 500, 10, 0)))
    FROM drawn"""


def numbers(fields: int) -> str:
    """Lines with the members `f0`, `f1` and so on."""
    return f"""SELECT concat('{{"ts":"', ts, '"', array_to_string(
        [concat(',"f', n, '":', (bytes + n) % 1000) FOR n IN range({fields})], ''), '}}')
        FROM drawn"""


def cut_into_files(path: Path) -> None:
    """Turn a file into a folder of files with ten lines each."""
    lines = path.read_text().splitlines(keepends=True)
    path.unlink()
    path.mkdir()
    for start in range(0, len(lines), 10):
        (path / f"{start:09}").write_text("".join(lines[start : start + 10]))


def main() -> None:
    kind, count, path = sys.argv[1:]
    queries = {
        "events": f"SELECT {EVENT} FROM drawn",
        "logs": LOGS,
        "shuffled": SHUFFLED,
        "requests": REQUESTS,
        "carts": carts(4000),
        "unique-carts": carts(1_000_000),
        "files": f"SELECT {EVENT} FROM drawn",
        "keys": KEYS,
        "csv": "SELECT * EXCLUDE (i) FROM drawn",
        "access": ACCESS,
        "gzip": f"SELECT {EVENT} FROM drawn",
        "uuid": UUIDS,
        "paths": PATHS,
        "kubernetes": KUBERNETES,
        "docker": DOCKER,
        "traces": TRACES,
        "narrow": numbers(200),
        "wide": numbers(2000),
    }
    form = "HEADER true" if kind == "csv" else "HEADER false, QUOTE '', ESCAPE ''"
    if kind == "gzip":
        form += ", COMPRESSION gzip"
    unfinished = Path(f"{path}.unfinished")
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.execute(VALUES.format(count=int(count)))
    duckdb.execute(
        f"COPY ({queries[kind]}) TO ? (FORMAT csv, {form})", [str(unfinished)]
    )
    if kind == "requests":
        unfinished.write_text(INIT + unfinished.read_text() + FLUSH)
    if kind == "files":
        cut_into_files(unfinished)
    unfinished.rename(path)


if __name__ == "__main__":
    main()
