//! A mutator for stored JSON. Changing bytes mostly breaks its syntax, so this changes whole values.

use std::sync::LazyLock;

use regex::bytes::{Match, Regex};

/// A number, a string, `null` or an empty array.
static VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"-?[0-9][0-9.]*|null|"(\\.|[^"\\])*"|\[\]"#).unwrap());

const ODD_VALUES: &str = r#"0 1 -1 4294967295 9223372036854775807 -9223372036854775808
    18446744073709551615 253402300799999999 -62167219200000000 1e308 -1e308 null [] "" "[" "1,2""#;

/// Replaces a value by an odd one, or by another value of the same input.
pub fn values(bytes: &mut [u8], len: usize, max_len: usize, seed: u32) -> usize {
    let (mut rng, text) = (fastrand::Rng::with_seed(seed.into()), bytes[..len].to_vec());
    let is_name = |it: &Match| text.get(it.end()) == Some(&b':');
    let values: Vec<_> = VALUE.find_iter(&text).filter(|it| !is_name(it)).collect();
    let mut any_value = || rng.choice(&values);
    let (Some(old), Some(other), 1..) = (any_value(), any_value(), seed % 8) else {
        return libfuzzer_sys::fuzzer_mutate(bytes, len, max_len);
    };
    let odd = rng.choice(Vec::from_iter(ODD_VALUES.split_whitespace()));
    let new = odd
        .filter(|_| rng.bool())
        .map_or(other.as_bytes(), str::as_bytes);
    let changed = [&text[..old.start()], new, &text[old.end()..]].concat();
    let len = changed.len().min(max_len);
    bytes[..len].copy_from_slice(&changed[..len]);
    len
}
