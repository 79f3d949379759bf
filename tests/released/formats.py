"""Seeded logs in each format that is read, and the ways to compress and encode them."""

import gzip
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from random import Random

from inputs import times

PATHS = ["/", "/", "/api/x", "/é", "007", "200", "true"]
ODD_SIZES = ["", "-", "null", "007", "1.10", "12e3", "-20.5", "250ms", "abc", "FALSE"]
PATTERN = r"--pattern '(?<path>\S+) (?<status>\d{3}) (?<bytes>\S*)$'"


@dataclass(frozen=True)
class Format:
    """`line` has the fields `path`, `status` and `bytes`, and is also a strftime pattern."""

    name: str
    line: str
    header: str = ""
    options: str = ""
    odd_lines: tuple[str, ...] = ()
    newline: str = "\n"
    decimal_mark: str = "."

    def log(self, rng: Random, count: int, damaged: bool = True) -> bytes:
        lines = self.header.splitlines()
        for number, second in enumerate(times(rng, count)):
            size = str(rng.choice([rng.randrange(5000), rng.randrange(5000) / 4]))
            if damaged and rng.random() < 0.1:
                size = rng.choice(ODD_SIZES)
            line = datetime.fromtimestamp(second, UTC).strftime(self.line)
            lines.append(
                line.format(
                    path=rng.choice(PATHS),
                    status=rng.choice([200, 200, 404, 503]),
                    bytes=size.replace(".", self.decimal_mark),
                )
            )
            if damaged and number > 5 and rng.random() < 0.1:
                lines.append(rng.choice(["", "oops", *self.odd_lines]))
        return "".join(line + self.newline for line in lines).encode()


JSON = Format(
    "json", '{{"ts":"%FT%TZ","path":"{path}","status":{status},"bytes":"{bytes}"}}'
)
CSV = Format(
    "csv",
    "%FT%TZ,{path},{status},{bytes}",
    header="ts,path,status,bytes",
    odd_lines=(
        "ts,path,status,bytes",
        ",,,",
        "2024-03-10T06:50:00Z,/short",
        "2024-03-10T06:50:00Z,/long,200,1,2",
        '2024-03-10T06:50:00Z,"/a,""b""\nc", 200 ,"12"',
    ),
)
LOGFMT = Format(
    "logfmt",
    'time=%FT%TZ path="{path}" status={status} msg="two words" bytes={bytes}',
    odd_lines=(
        r'time=2024-03-10T06:50:00Z path="a \"b\"\n" flag status=1 status=2',
        'time=2024-03-10T06:50:00Z path="never closed',
        "time=noon path=/",
    ),
)
ACCESS = Format(
    "access",
    '192.0.2.1 - - [%d/%b/%Y:%T +0000] "GET {path}?q=1 HTTP/1.1" {status} {bytes} "-" "curl/8"',
    odd_lines=(
        '::1 - ann [10/Mar/2024:07:50:00 +0100] "POST /common HTTP/1.0" 200 -',
        r'::1 - - [10/Mar/2024:06:50:00 +0000] "\x16\x03" 400 0 "-" "a \"b\"" took=0.5',
    ),
)
FORMATS = [
    JSON,
    CSV,
    LOGFMT,
    ACCESS,
    Format(
        "csv",
        "%d.%m.%Y;%T;{path};{status};{bytes}",
        header="Exported readings\n\nDate;Time;Path; Status ;Bytes\n;;;;B",
        newline="\r\n",
        decimal_mark=",",
    ),
    Format(
        "csv",
        '%T,"{path}","{status}","{bytes}",%m/%d/%Y',
        header="clock,path,status,bytes,day",
        options="--time day,clock --time-format '%m/%d/%Y %H:%M:%S' --decimal-comma",
        odd_lines=('06:50:00,"never closed,200,1,03/10/2024',),
        decimal_mark=",",
    ),
    Format(
        "tsv",
        "{path}\t%F %T\t{status}\t{bytes}\t0",
        header="path\tseen at\tstatus\tbytes\tbytes",
        options="--tz Europe/Paris",
    ),
    Format(
        "csv", "%F %T|{path}|{status}|{bytes}", "time|path|status|bytes", newline="\r"
    ),
    Format(
        "text",
        "[%F %T,250] INFO {path} {status} {bytes}",
        options=PATTERN,
        odd_lines=("    at main.py:7", "[2024-03-10 06:50:00,000] WARN no match"),
    ),
    Format(
        "text",
        "%b %e %T host app[7]: {path} {status} {bytes}",
        options=f"{PATTERN} --year 2024",
    ),
]


def gzipped(text: bytes) -> bytes:
    return gzip.compress(text, mtime=0)


def zstd_frame(text: bytes) -> bytes:
    """One frame of one raw block, which holds up to 128 KiB. Python has no zstd before 3.14."""
    magic, window_of_128_kib = b"\x28\xb5\x2f\xfd", b"\x00\x38"
    last_raw_block = (len(text) << 3 | 1).to_bytes(3, "little")
    return magic + window_of_128_kib + last_raw_block + text


def encoded(encoding: str, mark: str = "") -> Callable[[bytes], bytes]:
    return lambda text: (mark + text.decode()).encode(encoding)


# How a text is stored, and the options that it is then read with.
STORAGE: dict[str, tuple[Callable[[bytes], bytes], str]] = {
    "gzip": (gzipped, ""),
    "zstd": (zstd_frame, ""),
    "joined gzip": (lambda text: gzipped(text[:999]) + gzipped(text[999:]), ""),
    "joined zstd": (lambda text: zstd_frame(text[:999]) + zstd_frame(text[999:]), ""),
    "UTF-16": (encoded("utf-16-le", "\ufeff"), ""),
    "UTF-16 in gzip": (lambda text: gzipped(encoded("utf-16-be", "\ufeff")(text)), ""),
    "Latin-1": (encoded("latin1"), "--encoding latin1"),
}
