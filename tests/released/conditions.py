"""Seeded conditions, whole and broken, and events with every kind of value that they can meet."""

from random import Random

from inputs import KEYS, ODD_VALUES, ORIGIN

FIELDS = ["a", "a", "b", "b", "n.x", "list.1", "`odd name`", "absent"]
NUMBERS = ["0", "-0", "1", "1.5", "-3", "12", "200", "2e2", "1e300"]
NUMBERS += ["9007199254740993", "18446744073709551616"]
DURATIONS = ["0s", "250ms", "1s", "1500ms", "1m2s"]
WORDS = ["true", "false", "null", "a", "abc", "/api/x", "é", "''", "'200'", '"12"']
WORDS += ["'a b'", "'a, b'", '"and"', "'250ms'", "'true'", "'e\u0301'"]
PATTERNS = ["a", "'^/api/'", "'^2'", r"'\d+$'", "'(?i)ABC|é'", "''", r"'\.5'"]
VALUES = [*KEYS, *ODD_VALUES, *NUMBERS, "false", "9007199254740992", '"200"', '"true"']
VALUES += ['"250ms"', '"1.5s"', '"1m2s"', '"/api/x"', '"a b"', '"a, b"', '" 12"']
STRAYS = ["(", ")", "'", '"', "`", "=", "<", "~", "!", "&&", ",", " ", " and ", " not "]
# Names and values that expressions could take for a number, a sign, a keyword or a function.
ODD_WORDS = ["2024", "-7", "1.5", "2e2", "1s", "250ms", "true", "false", "null", "-"]
ODD_WORDS += ["+", "*", "/", "%", "a/b", "a-b", "-a", "if", "floor", "not", "NOT", "a"]


def comparison(rng: Random, fields: list[str]) -> str:
    signs, values = rng.choice(
        [
            (["=", "==", "!="], NUMBERS + DURATIONS),
            (["=", "!="], WORDS),
            (["<", "<=", ">", ">="], NUMBERS),
            (["<", "<=", ">", ">="], DURATIONS),
            (["~", "!~"], PATTERNS),
        ]
    )
    parts = [rng.choice(fields), rng.choice(signs), rng.choice(values)]
    return rng.choice([" ", " ", ""]).join(parts)


def condition(rng: Random, fields: list[str] = FIELDS, depth: int = 3) -> str:
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(fields) if rng.random() < 0.15 else comparison(rng, fields)
    form = rng.choice(["{} and {}", "{} or {}", "not {}", "({} or {})", "not ({})"])
    return form.format(*(condition(rng, fields, depth - 1) for _ in range(2)))


def odd_condition(rng: Random, depth: int = 2) -> str:
    """A condition of odd words, bare and in quotes. Most are whole."""
    if depth > 0 and rng.random() < 0.4:
        forms = ["{} and {}", "{} OR {}", "not {}", "not({})", "({})and({})", "(({}))"]
        parts = [odd_condition(rng, depth - 1) for _ in range(2)]
        return rng.choice(forms).format(*parts)
    field = rng.choice(["{}", "{}", "`{}`"]).format(rng.choice(ODD_WORDS))
    if rng.random() < 0.25:
        return field
    sign = rng.choice(["=", "=", "==", "!=", "~", "!~", "<", ">="])
    word = rng.choice(ODD_WORDS[:6] if sign in ("<", ">=") else ODD_WORDS)
    value = rng.choice(["{}", "{}", "{}", "'{}'", '"{}"']).format(word)
    return rng.choice([" ", " ", ""]).join([field, sign, value])


def odd_members(rng: Random) -> str:
    """The members of an event in which the odd words are both names and values."""
    values = [*(f'"{word}"' for word in ODD_WORDS), *ODD_WORDS[:4], *ODD_WORDS[6:9]]
    names = rng.sample(ODD_WORDS, len(ODD_WORDS) - 4)
    return ",".join(f'"{name}":{rng.choice(values)}' for name in names)


def mistyped(rng: Random) -> str:
    """A condition with a slip in it. Some are still conditions."""
    text = condition(rng, depth=2)
    place = rng.randrange(len(text) + 1)
    before, after = text[:place], text[place:]
    return rng.choice([before, before + after[1:], before + rng.choice(STRAYS) + after])


def members(rng: Random) -> list[str]:
    """The members of some events. Fields `a` and `b` each have every value once."""
    events = []
    for a, b in zip(VALUES, rng.sample(VALUES, len(VALUES)), strict=True):
        x, item, odd = rng.choices(VALUES, k=3)
        events.append(
            f'"a":{a},"b":{b},"n":{{"x":{x}}},"list":[0,{item}],"odd name":{odd}'
        )
    return [*events, '"n":7', r'"n":"{\"x\":200}"']


def one_a_second(rng: Random) -> bytes:
    """With windows of a second, each row tells what one event met."""
    events = enumerate(members(rng), ORIGIN)
    return "".join(f'{{"ts":{second},{text}}}\n' for second, text in events).encode()
