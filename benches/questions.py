"""What conditions, expressions, duplicates, filled rows and rankings may cost."""

import shlex
from dataclasses import replace

from jobs import MINUTES, REFERENCE, TOTALS, USERS, Against, Commands, Job

FAILED = "status >= 500"
CONDITIONAL = shlex.quote(f"errors=count if {FAILED}, rate=share if {FAILED}")


def against_the_reference(
    c: Commands, title: str, options: str, query: str, least_speed: float
) -> Job:
    events = c.input("events", 5_000_000)
    command = c.tool(f"window {REFERENCE} {options}", query, events)
    plain = c.tool(f"window {REFERENCE}", "pages", events)
    reference = Against(replace(plain, label="the reference job"), least_speed)
    return Job(title, command, [reference], repeat=3)


def in_flat_memory(c: Commands, title: str, options: str, query: str) -> Job:
    """Even the tenth lasts several windows, so it reaches its steady size."""
    whole = c.tool(f"window {options}", query, c.input("events", 2_000_000))
    tenth = c.tool(f"window {options}", query, c.input("events", 200_000))
    tenth = replace(tenth, label="a tenth of the input")
    return Job(title, whole, [Against(tenth, most_memory=1.25)])


def routes_job(c: Commands) -> Job:
    paths = c.input("paths", 2_000_000)
    route = shlex.quote("route=replace(page, '[0-9]+', ':id')")
    args = f"window {MINUTES} --let {route} --key route {TOTALS}"
    duckdb = Against(c.peer("DuckDB", "routes", paths), least_speed=2.5)
    title = "Keyed by a `replace` of the path"
    return Job(title, c.tool(args, "routes", paths), [duckdb], repeat=3)


def question_jobs(c: Commands) -> dict[str, Job]:
    # Few pairs of user and page come twice, so any that were never dropped would show.
    dedup = f"{MINUTES} --key status --dedup user,page"
    silence = f"{MINUTES} --key user,page --fill-for 1m --having 'count = 0'"
    return {
        "where": against_the_reference(
            c, f"`--where '{FAILED}'`", f"--where '{FAILED}'", "failures", 1
        ),
        "conditional": against_the_reference(
            c, "Two conditional aggregates", f"--agg {CONDITIONAL}", "rates", 0.8
        ),
        "routes": routes_job(c),
        "dedup": in_flat_memory(c, "`--dedup`", dedup, "dedup"),
        "fill-for": in_flat_memory(c, "`--fill-for`", silence, "silence"),
        "top": in_flat_memory(c, "`--top 5`", f"{USERS} --top 5", "top"),
    }
