//! The scanner against `serde_json`, on generated objects and on damaged ones.

use fastrand::Rng;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::*;

const NAMES: [&str; 12] = [
    "fifteen letters",
    "fifteen letterz",
    "sixteen letters!",
    "a",
    "b",
    "a.b",
    "\\u0061",
    "0",
    "1",
    "é",
    "",
    "a name of more than sixteen bytes",
];
const PATHS: [&str; 11] = [
    "fifteen letters",
    "sixteen letters!",
    "b.fifteen letterz",
    "a",
    "a.b",
    "b.0",
    "a.b.a",
    "a.1.b",
    "é",
    "b.a.b",
    "a name of more than sixteen bytes",
];
const SCALARS: &str = r#"0 -0 7 -12 1.5 0.25e-3 1E+2 10.25 123456789012345 1234567890123.45 12345678901234567890123 true false null "" "x"
    "\n\"\\\/" "\ud83d\ude00" "日本語" "0123456789abcde" "0123456789abcdef" "0123456789abcdef0123456789abcdef" "0123456789abcdefé\t0123456789abcdef""#;

fn value(rng: &mut Rng, depth: u32, is_object: bool) -> String {
    let space = |rng: &mut Rng| *rng.choice(&["", "", "", "", " ", "\t", "\r\n"]).unwrap();
    let kind = if is_object {
        0
    } else {
        rng.u32(if depth == 0 { 2 } else { 0 }..6)
    };
    let item = |rng: &mut Rng| {
        let name = format!("\"{}\"{}:", rng.choice(NAMES).unwrap(), space(rng));
        let name = if kind == 0 { name } else { String::new() };
        let (before, after) = (space(rng), space(rng));
        format!(
            "{}{name}{before}{}{after}",
            space(rng),
            value(rng, depth - 1, false)
        )
    };
    let items = |rng: &mut Rng| {
        (0..rng.u32(..5))
            .map(|_| item(rng))
            .collect::<Vec<_>>()
            .join(",")
    };
    match kind {
        0 => format!("{{{}}}", items(rng)),
        1 => format!("[{}]", items(rng)),
        _ => rng
            .choice(SCALARS.split_whitespace().collect::<Vec<_>>())
            .unwrap()
            .into(),
    }
}

fn damage(rng: &mut Rng, bytes: &mut Vec<u8>) {
    let at = rng.usize(..bytes.len());
    let byte = *rng
        .choice(b"\"\\{}[],:.-+eu01 \n\x00\x1f\x7f\x80\xc3\xed\xff/")
        .unwrap();
    match rng.u32(..4) {
        0 => bytes[at] = byte,
        1 => bytes.insert(at, byte),
        2 => drop(bytes.remove(at)),
        _ => bytes.truncate(at + 1),
    }
}

fn look_up<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let member = |name: &str| {
        value
            .get(name)
            .or_else(|| value.get(name.parse::<usize>().ok()?))
    };
    let inside = |(dot, _)| look_up(member(&path[..dot])?, &path[dot + 1..]);
    member(path).or_else(|| path.rmatch_indices('.').find_map(inside))
}

#[test]
fn the_scanner_accepts_and_finds_what_serde_json_does() {
    let mut selector = Selector::default();
    let fields = PATHS.map(|path| (path, selector.path(path)));
    let mut scanner = Scanner::new(selector.clone());
    let (mut rng, mut valid, mut invalid) = (Rng::with_seed(1), 0, 0);
    for round in 0..4_000 {
        if round % 50 == 0 {
            // Before it has learned as many shapes as it will.
            scanner = Scanner::new(selector.clone());
        }
        // One scanner sees several versions of each object, as it sees the lines of a log.
        let original = value(&mut rng, 3, true).into_bytes();
        for damages in [0, 0, 1, 1, 1, 2] {
            let mut bytes = original.clone();
            (0..damages).for_each(|_| damage(&mut rng, &mut bytes));
            let text = String::from_utf8_lossy(&bytes);
            let is_valid = str::from_utf8(&bytes).is_ok()
                && serde_json::from_slice::<IgnoredAny>(&bytes).is_ok()
                && text.starts_with('{')
                && text.ends_with('}');

            // How much follows decides which of the short cuts can be taken.
            let next_line = vec![b'1'; rng.usize(..4 * shapes::LOOK_AHEAD)];
            let followed = [&bytes[..], b"\n", &next_line].concat();
            let values = |found: Found| {
                fields.each_ref().map(|(_, field)| {
                    found
                        .get(*field)
                        .map(|raw| (raw.bytes.to_vec(), raw.unquoted().into_owned()))
                })
            };
            let on_one_line = scanner
                .on_one_line(&followed)
                .filter(|found| found.text.len() == bytes.len())
                .map(values);
            assert_eq!(
                on_one_line.is_some(),
                is_valid && !text.contains('\n'),
                "{text}"
            );

            if text.starts_with('{') && str::from_utf8(&bytes).is_ok() {
                assert_eq!(is_value(&text), on_one_line.is_some(), "{text}");
            }

            let found = scanner.whole(&bytes);
            assert_eq!(found.is_ok(), is_valid, "{text}");
            assert!(
                on_one_line.is_none() || on_one_line == found.ok().map(values),
                "{text}"
            );
            *(if is_valid { &mut valid } else { &mut invalid }) += 1;
            if let (Ok(found), Ok(tree)) = (found, serde_json::from_slice::<Value>(&bytes)) {
                for (path, field) in &fields {
                    let ours = found
                        .get(*field)
                        .map(|raw| serde_json::from_slice(raw.bytes).unwrap());
                    assert_eq!(ours.as_ref(), look_up(&tree, path), "{path} in {text}");
                    let text = found.get(*field).and_then(Raw::text);
                    assert_eq!(text.as_deref(), ours.as_ref().and_then(Value::as_str));
                }
            }
        }
    }
    assert!(
        valid > 8_000 && invalid > 8_000,
        "{valid} valid, {invalid} invalid"
    );
}

#[test]
fn a_string_ends_at_its_quote_wherever_in_a_long_line_that_is() {
    let mut selector = Selector::default();
    let field = selector.path("z");
    for len in 0..1_200 {
        let line = |text: &str| {
            format!(
                "{{\"a\":\"{}\",\"z\":\"{text}\"}}\n{:99}",
                "x".repeat(len),
                ""
            )
        };
        let z = |line: String| {
            let mut scanner = Scanner::new(selector.clone());
            Some(
                scanner
                    .on_one_line(line.as_bytes())?
                    .get(field)?
                    .text()?
                    .into_owned(),
            )
        };
        assert_eq!(z(line("a\\\"é")).as_deref(), Some("a\"é"), "{len}");
        assert_eq!(z(line("a\tb")), None, "{len}");
    }
}

#[test]
fn respelling_keeps_the_value() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2_000 {
        let text = value(&mut rng, 3, true);
        let (raw, tree) = (
            Raw::new(text.as_bytes()),
            serde_json::from_str::<Value>(&text).unwrap(),
        );
        let written = |write: fn(&mut Vec<u8>, Raw), raw| {
            let mut out = Vec::new();
            write(&mut out, raw);
            out
        };
        for write in [write_compact, write_spaced] {
            assert_eq!(
                serde_json::from_slice::<Value>(&written(write, raw)).unwrap(),
                tree
            );
        }
        let listed = members(raw)
            .map(|(name, raw)| (name.into(), serde_json::from_slice(raw.bytes).unwrap()));
        assert_eq!(Value::Object(listed.collect()), tree);

        // serde_json sorts members and respells strings and numbers, but rounds long ones.
        let respelled = tree.to_string();
        if !text.contains("123456789012") {
            assert_eq!(
                written(write_canonical, raw),
                written(write_canonical, Raw::new(respelled.as_bytes()))
            );
        }
    }
}

#[test]
fn equal_numbers_are_written_one_way() {
    for (spellings, expected) in [
        ("200 2e2 200.00 0.2E+3 +0200", "200"),
        ("0 -0 0.0e99", "0"),
        ("-0.050 -5e-2", "-0.05"),
        ("12.5 125e-1", "12.5"),
        ("1e999 10e998", "1e999"),
        ("1.25e-40", "1.25e-40"),
        ("9007199254740993", "9007199254740993"),
    ] {
        for spelling in spellings.split(' ') {
            let mut out = Vec::new();
            Decimal::parse(spelling.as_bytes()).unwrap().write(&mut out);
            assert_eq!(String::from_utf8(out).unwrap(), expected);
        }
    }
}

#[test]
fn a_shape_may_have_thousands_of_members() {
    let mut selector = Selector::default();
    let fields: Vec<_> = (0..2_000)
        .map(|n| selector.path(&format!("f{n}")))
        .collect();
    let line = |times: usize| {
        let members = (0..2_000).map(|n| format!("\"f{n}\":{}", n * times));
        format!("{{{}}}", members.collect::<Vec<_>>().join(","))
    };
    let (first, second) = (line(1), line(37));
    let mut shapes = shapes::Shapes::default();
    shapes.learn(Scanner::new(selector).whole(first.as_bytes()).unwrap());

    let followed = format!("{second}\n{:1$}", "", shapes::LOOK_AHEAD);
    let (shape, len) = shapes.recognise(followed.as_bytes()).unwrap();
    assert_eq!(len, second.len());
    let found = shapes.found(shape, second.as_bytes());
    for (n, field) in fields.into_iter().enumerate() {
        assert_eq!(
            found.get(field).unwrap().bytes,
            (n * 37).to_string().as_bytes()
        );
    }
}
