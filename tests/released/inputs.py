"""Seeded events and requests, with the oddities that real ones have."""

import json
from datetime import UTC, datetime
from random import Random

# Twenty minutes before the clocks go forward in New York.
ORIGIN = 1_710_052_800
KEYS = [
    '"a"',
    '"a"',
    '"b"',
    '"é"',
    r'"e\u0301"',
    r'"x\n\u001b"',
    '"漢"',
    "200",
    "2e2",
    "null",
]
KEYS += ["true", "[1, 2]", '{"z": 1}']
ODD_VALUES = [
    "null",
    '""',
    '"12"',
    '"abc"',
    "NaN",
    "-Infinity",
    "1e300",
    "-0.0",
    "1.50",
    "[1]",
]
ODD_VALUES += ["18446744073709551616", '{"a": [1, "b"]}']
ODD_IDS = [
    "1.0",
    "1e3",
    "-0",
    '"x"',
    r'"\u00e9\/"',
    "null",
    "[1,  2]",
    '{"a" :1}',
    "NaN",
]
ODD_IDS += ["123456789012345678901234567890", "true", "-7", r'"\ud800"']
DAMAGE = [
    b"oops",
    b'{"ts":',
    b'{"ts":"noon"}',
    b"{}",
    b"12",
    b"",
    b'{"ts":1710052800,"k":"\xff"}',
]
DAMAGE += [b'{"ts":1710052800,}', b'{"ts":99999999999}', b'{"ts":null}', b'{"k":"cut']
DAMAGE += [b'{\n  "ts": 1710052801\n},', b'{"ts":1710052802} {"ts":1710052803}\r']
DAMAGE += [
    b'{"ts":"x","ts":1710052804}',
    b'{"ts":1710052805,"d":' + b"[" * 300 + b"]" * 300 + b"}",
]

# `no_such` marks the requests whose error text lists what is known, and so may grow.
MALFORMED = [
    '"type":"no_such"',
    '"type":7',
    '"kind":"status"',
    '"type":"init"',
    '"type":"init","node_id":5',
    '"type":"echo"',
    '"type":"process"',
    '"type":"process","event":{"id":1}',
    '"type":"process","event":[],"event_time":1710052800',
    '"type":"process","event":null,"event_time":1710052800',
    '"type":"process","event":{},"event_time":"noon"',
    '"type":"process","event":{},"event_time":NaN',
    '"type":"process","event":{},"event_time":99999999999',
    '"type":"process","event":{},"event_time":1710052800,"watermark":"soon"',
    '"type":"watermark"',
    '"type":"watermark","max_timestamp":true',
    '"type":"watermark","max_timestamp":1710052800,"allowed_lateness_ms":-1',
    '"type":"watermark","max_timestamp":1710052800,"allowed_lateness_ms":"5"',
    '"type":"watermark","max_timestamp":1710052800,"allowed_lateness_ms":1e30',
    '"type":"configure","size":60',
    '"type":"configure","size":"1m","gap":"1m"',
    '"type":"configure","slide":"1m"',
    '"type":"configure","size":"1m","tz":"Mars"',
    '"type":"configure","size":"1m","per_key":"yes"',
    '"type":"configure","size":"1m","key":[1]',
    '"type":"configure","size":"1m","no_such":1',
    '"type":"configure","size":"1m","agg":"no_such:v"',
]
ODD_BUT_VALID = [
    '"type":"echo","echo":{"a": [NaN, 1.0, "\\u00e9"]}',
    '"type":"echo","echo":null',
    '"type":"flush","type":"status"',
    '"ty\\u0070e":"st\\u0061tus","extra":Infinity',
    '"type":"process","event":{},"event_time":5',
    '"type":"process","event":{"id":1,"id":2},"event_time":"x","event_time":1710052800',
    '"type":"process","event":{},"event_time":1710052800,"watermark":null',
    '"type":"process","event":{},"event_time":1710052800,"allowed_lateness_ms":5000',
    '"type":"watermark","max_timestamp":5,"allowed_lateness_ms":null',
    '"type":"watermark","max_timestamp":1710052800,"allowed_lateness_ms":1.5',
]
UNANSWERED = [
    '"type":"echo_ok"',
    '"type":"error","code":1',
    '"type":"status","in_reply_to":1',
]


def spelled(rng: Random, seconds: int) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    patterns = [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y-%m-%d %H:%M:%S.250+00:00",
        "%d/%b/%Y:%H:%M:%S +0000",
    ]
    texts = [json.dumps(moment.strftime(pattern)) for pattern in patterns]
    return rng.choice([*texts, str(seconds), f"{seconds}.5", f'"{seconds}125"'])


def times(rng: Random, count: int, step: int = 7) -> list[int]:
    """Mostly rising, with stragglers, pauses, and one wrong clock near the end."""
    now, seconds = ORIGIN, []
    for _ in range(count):
        now += rng.randrange(2 * step) + (40 * step if rng.random() < 0.02 else 0)
        seconds.append(now - step * rng.choice([0, 0, 0, 1, 3, rng.randrange(40)]))
    seconds[count * 9 // 10] += 1000 * step
    return seconds


def fields(rng: Random) -> str:
    number = rng.choice(
        [str(rng.randrange(-50, 500)), str(round(rng.uniform(0, 90), 3))]
    )
    value = rng.choice(ODD_VALUES) if rng.random() < 0.1 else number
    return f'"k":{rng.choice(KEYS)},"v":{value},"n":{{"x":{rng.randrange(3)}}}'


def log(rng: Random, count: int, step: int = 7, damaged: bool = True) -> bytes:
    lines = []
    for second in times(rng, count, step):
        lines.append(f'{{"ts":{spelled(rng, second)},{fields(rng)}}}'.encode())
        if damaged and rng.random() < 0.05:
            lines.append(rng.choice(DAMAGE))
    return b"\n".join(lines) + b"\n"


def message(rng: Random, members: str, msg_id: int) -> bytes:
    ids = [f',"msg_id":{msg_id}'] * 8 + ["", f',"msg_id":{rng.choice(ODD_IDS)}']
    body = f"{{{members}{rng.choice(ids)}}}"
    forms = [body, f'{{"src":"c1","dest":"n1","body":{body}}}'] * 4
    forms += [
        f'{{"body":{body}}}',
        f'{{"id":4, "body": {body}, "dest":"n\\u0032", "src":7}}',
    ]
    return rng.choice(forms).encode() + b"\n"


def requests(
    rng: Random, count: int, step: int = 7, retries: bool = True
) -> list[bytes]:
    """Requests of one line each that all get a reply. With `retries`, some are sent again."""
    sent: list[bytes] = []
    for number, second in enumerate(times(rng, count, step)):
        event_id = rng.choice(ODD_IDS) if rng.random() < 0.2 else number
        event = f'"event":{{"id":{event_id},{fields(rng)}}}'
        process = f'"type":"process",{event},"event_time":{spelled(rng, second)}'
        watermark = f'"type":"watermark","max_timestamp":{spelled(rng, second)}'
        weights = {
            process: 70,
            f'{process},"watermark":{spelled(rng, second + rng.randrange(-60, 20))}': 8,
            watermark: 3,
            f'{watermark},"allowed_lateness_ms":{rng.randrange(60) * 1000}': 3,
            '"type":"status"': 4,
            '"type":"flush"': 1,
            rng.choice(MALFORMED + ODD_BUT_VALID): 6,
        }
        [members] = rng.choices(list(weights), list(weights.values()))
        sent.append(message(rng, members, number))
        if retries and rng.random() < 0.1:
            sent.append(
                rng.choice(sent).replace(
                    b'"type":', rng.choice([b'"type":', b'"type" : '])
                )
            )
    return sent
