"""Check that seeded random expressions give DuckDB's values: expressions.py BINARY.

The SQL is written to follow highwater where the two differ: a division by zero is null, a test of
null is false, and `floor` and `round` give integers. Integers stay far from an overflow, and
floats are not turned into text. Only quarters are rounded to digits, since DuckDB rounds a float's
binary value where highwater rounds its decimal digits.
"""

import json
import math
import subprocess
import sys
from random import Random
from typing import Any

import duckdb

EVENTS, RUNS, EXPRESSIONS_IN_A_RUN = 40, 10, 60

# Each form is highwater's spelling and DuckDB's, and then the kinds of its operands.
LEAVES = {
    "integer": ["i", "j", "0", "3", "-7", "100"],
    "float": ["x", "y"],
    "text": ["s", "t", "'a/B'"],
}
FORMS = {
    "integer": [
        *(
            (f"({{}} {s} {{}})", f"({{}}::HUGEINT {s} {{}})", "integer integer")
            for s in "+-*"
        ),
        ("({} - {} * 3 + 1)", "({} - {} * 3 + 1)", "integer integer"),
        ("({} % {})", "({} % nullif({}, 0))", "integer integer"),
        ("abs({})", "abs({})", "integer"),
        ("floor({})", "floor({})::HUGEINT", "float"),
        ("round({})", "round({})::HUGEINT", "float"),
        ("coalesce({}, {})", "coalesce({}, {})", "integer integer"),
        ("if({}, {}, {})", "if({}, {}, {})", "test integer integer"),
    ],
    "float": [
        *((f"({{}} {s} {{}})", f"({{}} {s} {{}})", "float float") for s in "+-*"),
        ("({} + {})", "({} + {})", "integer float"),
        ("({} / {})", "({} / nullif({}, 0))", "integer integer"),
        ("({} / {} * 2)", "({} / nullif({}, 0) * 2)", "float float"),
        ("abs({})", "abs({})", "float"),
        ("round(x, 1)", "round(x, 1)", ""),
        ("coalesce({}, {})", "coalesce({}, {})", "float float"),
    ],
    "text": [
        ("lower({})", "lower({})", "text"),
        ("concat({}, '-', {})", "concat({}, '-', {})", "text integer"),
        (
            "replace({}, '[0-9]+', ':id')",
            "regexp_replace({}, '[0-9]+', ':id', 'g')",
            "text",
        ),
        (
            "replace({}, '(.)/', '$1_')",
            r"regexp_replace({}, '(.)/', '\1_', 'g')",
            "text",
        ),
        (
            "extract({}, '/([a-zA-Z]+)')",
            "nullif(regexp_extract({}, '/([a-zA-Z]+)', 1), '')",
            "text",
        ),
        ("split(t, '/', 2)", "string_split(t, '/')[2]", ""),
        ("split(t, '/', -2)", "string_split(t, '/')[-2]", ""),
        ("coalesce({}, {})", "coalesce({}, {})", "text text"),
        ("if({}, {}, {})", "if({}, {}, {})", "test text text"),
    ],
    "test": [
        *(
            (
                f"{{}} + 0 {s} {{}} + 0",
                f"coalesce({{}} {s} {{}}, false)",
                "integer float",
            )
            for s in ("<", "<=", ">", ">=")
        ),
        ("{} + 0 = 3", "coalesce({} = 3, false)", "integer"),
        (
            "lower({}) ~ 'a.*[0-9]'",
            "coalesce(regexp_matches(lower({}), 'a.*[0-9]'), false)",
            "text",
        ),
        ("(not {} or {} and {})", "(NOT {} OR {} AND {})", "test test test"),
    ],
}


def expression(rng: Random, kind: str, depth: int) -> tuple[str, str]:
    if kind in LEAVES and (depth <= 0 or rng.random() < 0.1):
        leaf = rng.choice(LEAVES[kind])
        return leaf, f"({leaf})"
    # A test has no leaves, so at the bottom it must not be made of tests.
    ours, theirs, kinds = rng.choice(
        [form for form in FORMS[kind] if depth > 0 or "test" not in form[2]]
    )
    operands = [expression(rng, operand, depth - 1) for operand in kinds.split()]
    return ours.format(*(it[0] for it in operands)), theirs.format(
        *(it[1] for it in operands)
    )


def event(rng: Random, second: int) -> dict[str, Any]:
    values = {
        "i": rng.randint(-9, 9),
        "j": rng.randint(-999, 999),
        "x": rng.randint(-40, 40) / 4,
        "y": rng.randint(-9999, 9999) / 100,
        "s": rng.choice(["/Users/42/x7", "/a/1/b/22", "ÉTÉ 2024", "plain", ""]),
        "t": rng.choice(["a/b/c", "Café/Thé", "one"]),
    }
    present = {name: it if rng.random() < 0.9 else None for name, it in values.items()}
    return {"ts": 1_705_312_800 + second, **present}


def agree(ours: Any, theirs: Any) -> bool:
    if isinstance(theirs, float) and isinstance(ours, int | float):
        return math.isclose(ours, theirs, rel_tol=1e-12)
    return type(ours) is type(theirs) and bool(ours == theirs)


def main() -> None:
    rng = Random(1)
    events = [event(rng, second) for second in range(EVENTS)]
    lines = "".join(json.dumps(it) + "\n" for it in events)
    columns = "ts BIGINT, i HUGEINT, j HUGEINT, x DOUBLE, y DOUBLE, s TEXT, t TEXT"
    duckdb.execute(f"CREATE TABLE events ({columns})")
    insert = "INSERT INTO events VALUES ($ts, $i, $j, $x, $y, $s, $t)"
    duckdb.executemany(insert, events)
    for _ in range(RUNS):
        kinds = rng.choices(list(FORMS), k=EXPRESSIONS_IN_A_RUN)
        ours, theirs = zip(*(expression(rng, kind, 3) for kind in kinds), strict=True)
        argv = [sys.argv[1], "window", "--quiet", "--size", "1s"]
        for number, text in enumerate(ours):
            argv += ["--let", f"e{number}={text}", "--key", f"e{number}"]
        found = subprocess.check_output(argv, input=lines, encoding="utf-8")
        query = f"SELECT {', '.join(theirs)} FROM events ORDER BY ts"
        wanted = duckdb.execute(query).fetchall()
        for source, line, values in zip(
            events, found.splitlines(), wanted, strict=True
        ):
            row = json.loads(line)
            for number, value in enumerate(values):
                if not agree(got := row[f"e{number}"], value):
                    sys.exit(f"{ours[number]} of {source} is {got!r}, not {value!r}")


if __name__ == "__main__":
    main()
