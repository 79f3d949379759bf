"""Check that a command's rows are those of the command that it must agree with."""

import json
import subprocess
import sys
from collections.abc import Iterator
from datetime import datetime
from itertools import zip_longest
from pathlib import Path
from typing import Any

from measure import ROWS, STDOUT, Command


def check(command: Command, folder: Path, expected: Path) -> None:
    """Exit unless the run in `folder` gave the rows in the file `expected`."""
    found, wanted = rows(command, folder), lines(expected)
    if command.output == "unordered rows":
        found, wanted = iter(sorted(found)), iter(sorted(wanted))
    number = 0
    for number, (ours, theirs) in enumerate(
        zip_longest(found, wanted, fillvalue="{}"), 1
    ):
        if ours != theirs and not same_row(json.loads(ours), json.loads(theirs)):
            sys.exit(f"{command.label}: row {number} is\n{ours}\ninstead of\n{theirs}")
    if number == 0 and command.input.count > 0:
        sys.exit(f"{command.label}: no rows")


def lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8") as file:
        yield from (line.rstrip("\n") for line in file)


def rows(command: Command, folder: Path) -> Iterator[str]:
    if command.output == "replies":
        return rows_in_replies(command, folder / STDOUT)
    if command.output == "partials":
        with (folder / "merged").open("wb") as merged:
            merge = [command.argv[0], "merge", ROWS]
            subprocess.run(merge, cwd=folder, stdout=merged, check=True)
        return lines(folder / "merged")
    return lines(folder / ROWS)


def rows_in_replies(command: Command, replies: Path) -> Iterator[str]:
    for request, reply in zip_longest(lines(command.input.path), lines(replies)):
        if request is None or reply is None or '"error"' in reply:
            sys.exit(f"{command.label}: the reply to\n{request}\nis\n{reply}")
        if '"rows"' in reply:
            yield from map(json.dumps, json.loads(reply)["body"]["rows"])


def same_row(ours: dict[str, Any], theirs: dict[str, Any]) -> bool:
    return ours.keys() == theirs.keys() and all(
        value == theirs[column] or close_enough(column, value, theirs[column])
        for column, value in ours.items()
    )


def close_enough(column: str, ours: Any, theirs: Any) -> bool:
    """A time may be spelled without `.000`."""
    is_time = column in ("window_start", "window_end")
    return is_time and datetime.fromisoformat(ours) == datetime.fromisoformat(theirs)
