//! Keys and numbers against the standard library and `serde_json`.

use fastrand::Rng;

use super::key::{self, Key};
use super::number::Number;
use crate::json::Raw;

fn key(values: &[&str]) -> Key {
    let mut encoded = Vec::new();
    values
        .iter()
        .for_each(|value| key::encode(&mut encoded, Raw::new(value.as_bytes())));
    Key::new(&encoded)
}

#[test]
fn keys_sort_by_kind_and_value_and_come_back_as_they_went_in() {
    let rising = r#"null false true -1e999 -9007199254740993 -9007199254740992 -10 -9.5 -9 -0.01 0
        1e-30 0.5 2 2.5 10 9007199254740992 9007199254740993 1e999 "" "\u0000" "\n" "\"" "A" "a"
        "a\u0000" "aaaaaaaaaaaaaa" "aaaaaaaaaaaaaaa" "aaaaaaaaaaaaaaaa" "aaaaaaaaaaaaaaab" "é" "😀"
        "\ud800" [1,2] {"a":1}"#;
    let values: Vec<_> = rising.split_whitespace().collect();
    let pairs: Vec<_> = values
        .iter()
        .flat_map(|a| values.iter().map(move |b| [*a, *b]))
        .collect();
    for (pair, next) in pairs.iter().zip(&pairs[1..]) {
        assert!(key(pair) < key(next), "{pair:?} before {next:?}");
        assert_eq!(key(pair).texts(), pair);
        let stored = serde_json::to_string(&key(pair)).unwrap();
        assert_eq!(serde_json::from_str::<Key>(&stored).unwrap(), key(pair));
    }
}

#[test]
fn numbers_are_read_as_the_standard_library_reads_them() {
    let (mut rng, mut floats) = (Rng::with_seed(6), 0);
    for _ in 0..100_000 {
        let mut text: String = (0..rng.usize(1..22)).map(|_| rng.digit(10)).collect();
        for _ in 0..rng.u32(..3) {
            text.insert(
                rng.usize(..=text.len()),
                rng.choice("...--e/:".chars().collect::<Vec<_>>()).unwrap(),
            );
        }
        let float = text.parse::<f64>().ok().filter(|value| value.is_finite());
        match (Number::parse(text.as_bytes()), text.parse::<i128>()) {
            (Some(Number::Int(ours)), theirs) => assert_eq!(Ok(ours), theirs, "{text}"),
            (Some(ours), Err(_)) => {
                assert_eq!(Some(ours.to_f64()), float, "{text}");
                floats += 1;
            }
            (ours, theirs) => assert!(
                ours.is_none() && theirs.is_err() && float.is_none(),
                "{text}"
            ),
        }
    }
    assert!(floats > 10_000);
}

#[test]
fn numbers_of_all_kinds_compare_by_value() {
    let two_to_53 = 1 << 53;
    let rising = [
        Number::Float(-1e40),
        Number::Int(i128::MIN),
        Number::Int(1),
        Number::Fixed(10, 1),
        Number::Float(1.5),
        Number::Fixed(10 * two_to_53 + 9, 1),
        Number::Int(two_to_53 + 1),
        Number::Int(i128::MAX),
        Number::Float(1e40),
    ];
    for (i, a) in rising.iter().enumerate() {
        for (j, b) in rising.iter().enumerate() {
            assert_eq!(a.compare(b), i.cmp(&j), "{a:?} and {b:?}");
        }
    }
}

#[test]
fn the_short_cut_gives_the_key_that_the_long_way_does() {
    let mut rng = Rng::with_seed(9);
    for _ in 0..2_000 {
        let count = (rng.u64(1..10_000_000_000) / 10u64.pow(rng.u32(..10))).max(1) / 100 * 100
            + rng.u64(..2);
        for json in [count.max(1).to_string(), format!("\"{count}\"")] {
            let value = crate::json::Tokens::of(Raw::new(json.as_bytes()))
                .next()
                .unwrap();
            let short = Key::from(key::KeyRef {
                head: key::short(value).unwrap(),
                tail: &[],
            });
            assert_eq!(short, key(&[&json]), "{json}");
        }
    }
}
