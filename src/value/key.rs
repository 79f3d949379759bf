//! JSON values as keys: bytes that are equal when the values are, and that sort as rows do.
//!
//! A value is a tag and, for most kinds, a body that marks its own end. Several values are simply
//! joined. These bytes never leave the process; what is stored is the values' JSON.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use smallvec::SmallVec;
use unicode_normalization::UnicodeNormalization;

use crate::json::{self, Decimal, Raw};

const NULL: u8 = 1;
const FALSE: u8 = 2;
const TRUE: u8 = 3;
/// As [`POSITIVE`], with every bit of the body flipped.
const NEGATIVE: u8 = 4;
const ZERO: u8 = 5;
/// The place of the decimal point in four bytes, the digits, and 0.
const POSITIVE: u8 = 6;
/// The UTF-8 of the composed text with 1 added to each byte, and 0.
const STRING: u8 = 7;
/// The canonical JSON, and 0.
const OTHER: u8 = 8;

/// The first sixteen bytes of a key, filled up with zeros. Most keys have no more, and are then
/// hashed, compared and copied without a look at the heap.
pub type Head = [u64; 2];
const HEAD_LEN: usize = size_of::<Head>();

#[derive(Debug, Default, Eq)]
pub struct Key {
    head: Head,
    /// A UUID fits without a trip to the heap.
    tail: SmallVec<[u8; 24]>,
}

/// A key whose tail is kept elsewhere. It is hashed and compared as the key is.
#[derive(Clone, Copy)]
pub struct KeyRef<'a> {
    pub head: Head,
    pub tail: &'a [u8],
}

impl PartialEq<Key> for KeyRef<'_> {
    #[inline(always)]
    fn eq(&self, other: &Key) -> bool {
        (self.head[0] ^ other.head[0]) | (self.head[1] ^ other.head[1]) == 0
            && self.tail.len() == other.tail.len()
            && (self.tail.is_empty() || *self.tail == *other.tail)
    }
}

impl PartialEq for Key {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.borrowed() == *other
    }
}

impl Ord for Key {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        joined(self.head)
            .cmp(&joined(other.head))
            .then_with(|| self.tail.cmp(&other.tail))
    }
}

impl PartialOrd for Key {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<KeyRef<'_>> for Key {
    #[inline(always)]
    fn from(KeyRef { head, tail }: KeyRef) -> Self {
        let tail = if tail.is_empty() {
            SmallVec::new()
        } else {
            SmallVec::from_slice(tail)
        };
        Self { head, tail }
    }
}

impl Clone for Key {
    #[inline(always)]
    fn clone(&self) -> Self {
        self.borrowed().into()
    }
}

#[inline(always)]
fn joined([high, low]: Head) -> u128 {
    u128::from(high) << 64 | u128::from(low)
}

impl Hash for Key {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.borrowed().hash(hasher);
    }
}

impl Hash for KeyRef<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write_u64(self.head[0]);
        hasher.write_u64(self.head[1]);
        if !self.tail.is_empty() {
            hasher.write(self.tail);
        }
    }
}

/// The indices of some keys in their order. Nearly all keys differ in their first twelve bytes, which
/// are sorted as one integer together with the index.
pub fn sorted_order(keys: &[Key]) -> Vec<u32> {
    let rank = |(key, index): (&Key, u32)| joined(key.head) >> 32 << 32 | u128::from(index);
    let mut ranks: Vec<_> = keys.iter().zip(0..).map(rank).collect();
    ranks.sort_unstable();
    for tied in ranks
        .chunk_by_mut(|a, b| a >> 32 == b >> 32)
        .filter(|it| it.len() > 1)
    {
        tied.sort_unstable_by_key(|rank| &keys[*rank as u32 as usize]);
    }
    ranks.iter().map(|rank| *rank as u32).collect()
}

/// Splits what [`encode`] wrote.
#[inline(always)]
pub fn split(encoded: &[u8]) -> (Head, &[u8]) {
    let (first, tail) = encoded.split_at(encoded.len().min(HEAD_LEN));
    let mut head = [0; HEAD_LEN];
    head[..first.len()].copy_from_slice(first);
    let head = u128::from_be_bytes(head);
    ([(head >> 64) as u64, head as u64], tail)
}

/// The whole key for a value that is plain text or a count and fits in a head, put together in
/// registers.
#[inline(always)]
pub fn short(value: Raw) -> Option<Head> {
    let Some(text) = value.plain_text() else {
        return short_count(value.bytes);
    };
    if text.len() > HEAD_LEN - 2 {
        return None;
    }
    let shift = |bytes: usize| 8 * (HEAD_LEN - 1 - bytes);
    // The text is read by two loads of a fixed size, one from each end. They may overlap, so they
    // cover any length up to twice that size.
    let body = if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        let word = |bytes: &[u8; 8]| u128::from(u64::from_be_bytes(*bytes) + 0x0101_0101_0101_0101);
        word(first) << shift(8) | word(last) << shift(text.len())
    } else if let (Some(first), Some(last)) = (text.first_chunk(), text.last_chunk()) {
        let word = |bytes: &[u8; 4]| u64::from(u32::from_be_bytes(*bytes) + 0x0101_0101);
        u128::from(word(first) << (shift(4) - 64) | word(last) << (shift(text.len()) - 64)) << 64
    } else {
        text.iter()
            .zip(1..)
            .map(|(byte, count)| u128::from(byte + 1) << shift(count))
            .sum()
    };
    Some([u64::from(STRING) << 56 | (body >> 64) as u64, body as u64])
}

fn short_count(digits: &[u8]) -> Option<Head> {
    if !matches!(digits, [b'1'..=b'9', ..]) || digits.len() > 10 {
        return None;
    }
    let (mut body, mut significant) = (0, 0);
    for (digit, shift) in digits.iter().zip((0..=80).rev().step_by(8)) {
        body |= u128::from(*Some(digit).filter(|it| it.is_ascii_digit())?) << shift;
        significant = if *digit == b'0' { significant } else { body };
    }
    let point = digits.len() as u32 ^ 1 << 31;
    let head = u128::from(POSITIVE) << 120 | u128::from(point) << 88 | significant;
    Some([(head >> 64) as u64, head as u64])
}

/// Appends one value of a key.
pub fn encode(out: &mut Vec<u8>, value: Raw) {
    match (value.plain_text(), value.bytes) {
        (Some(text), _) => encode_text(out, text),
        (_, b"null") => out.push(NULL),
        (_, b"false") => out.push(FALSE),
        (_, b"true") => out.push(TRUE),
        // Rows show these words as strings, so each must be the same key as its string.
        (_, b"NaN" | b"Infinity" | b"-Infinity") => encode_text(out, value.bytes),
        _ => match (value.text(), Decimal::parse(value.bytes)) {
            (Some(text), _) if unicode_normalization::is_nfc(&text) => {
                encode_text(out, text.as_bytes());
            }
            (Some(text), _) => encode_text(out, text.nfc().collect::<String>().as_bytes()),
            (_, Some(number)) if number.is_exact() => encode_number(out, number),
            _ => {
                out.push(OTHER);
                json::write_canonical(out, value);
                out.push(0);
            }
        },
    }
}

fn encode_text(out: &mut Vec<u8>, text: &[u8]) {
    out.push(STRING);
    // No byte of UTF-8 is 255, so 1 can be added to eight at once.
    let (words, rest) = text.as_chunks();
    for word in words {
        out.extend((u64::from_ne_bytes(*word) + 0x0101_0101_0101_0101).to_ne_bytes());
    }
    out.extend(rest.iter().map(|byte| byte + 1));
    out.push(0);
}

pub fn encode_number(out: &mut Vec<u8>, number: Decimal) {
    if number.is_zero() {
        return out.push(ZERO);
    }
    let (tag, flip) = if number.negative {
        (NEGATIVE, 0xff)
    } else {
        (POSITIVE, 0)
    };
    let point = (number.point ^ i32::MIN).to_be_bytes();
    out.push(tag);
    out.extend(
        point
            .into_iter()
            .chain(number.digits())
            .chain([0])
            .map(|byte| byte ^ flip),
    );
}

impl Key {
    pub fn count_values(&self) -> usize {
        let mut count = 0;
        self.write(&mut Vec::new(), |_, _| count += 1);
        count
    }

    pub fn new(encoded: &[u8]) -> Self {
        let (head, tail) = split(encoded);
        Self {
            head,
            tail: SmallVec::from_slice(tail),
        }
    }

    #[inline(always)]
    pub fn borrowed(&self) -> KeyRef<'_> {
        KeyRef {
            head: self.head,
            tail: &self.tail,
        }
    }

    /// Writes each value as JSON, after whatever `before` writes for it.
    pub fn write(&self, out: &mut Vec<u8>, mut before: impl FnMut(&mut Vec<u8>, usize)) {
        // Zeros after the key let its texts be read in whole chunks.
        let (head, mut short) = (joined(self.head).to_be_bytes(), [0; 64]);
        let long;
        let mut rest = match short.get_mut(..2 * HEAD_LEN + self.tail.len()) {
            Some(whole) => {
                whole[..HEAD_LEN].copy_from_slice(&head);
                if !self.tail.is_empty() {
                    whole[HEAD_LEN..][..self.tail.len()].copy_from_slice(&self.tail);
                }
                &short[..]
            }
            None => {
                long = [&head, &self.tail[..], &[0; HEAD_LEN]].concat();
                &long[..]
            }
        };
        let mut index = 0;
        while let [tag @ NULL..=OTHER, body @ ..] = rest {
            before(out, index);
            (rest, index) = (&body[write_value(out, *tag, body)..], index + 1);
        }
    }

    /// The JSON of each value.
    pub fn texts(&self) -> Vec<String> {
        let mut lines = Vec::with_capacity(64);
        self.write(&mut lines, |out, _| out.push(b'\n'));
        let texts = lines.split(|byte| *byte == b'\n').skip(1);
        texts.map(|it| String::from_utf8_lossy(it).into()).collect()
    }
}

/// Returns how many bytes of `body` belong to the value.
fn write_value(out: &mut Vec<u8>, tag: u8, body: &[u8]) -> usize {
    let len_until = |end: u8, from: usize| {
        body[from..]
            .iter()
            .position(|byte| *byte == end)
            .map_or(body.len(), |at| from + at)
    };
    match tag {
        STRING => write_plain_text(out, body).unwrap_or_else(|| {
            let text: Vec<_> = body[..len_until(0, 0)]
                .iter()
                .map(|byte| byte - 1)
                .collect();
            json::write_string(out, &String::from_utf8_lossy(&text));
            text.len() + 1
        }),
        NEGATIVE | POSITIVE => {
            let flip = if tag == NEGATIVE { 0xff } else { 0 };
            let bytes: SmallVec<[u8; 32]> = body[..len_until(flip, 4)]
                .iter()
                .map(|byte| byte ^ flip)
                .collect();
            let point = i32::from_be_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]) ^ i32::MIN;
            Decimal::new(tag == NEGATIVE, &bytes[4..], point).write(out);
            bytes.len() + 1
        }
        OTHER => {
            let text = &body[..len_until(0, 0)];
            out.extend_from_slice(text);
            text.len() + 1
        }
        _ => {
            out.extend_from_slice(match tag {
                NULL => b"null",
                FALSE => b"false",
                TRUE => b"true",
                _ => b"0",
            });
            0
        }
    }
}

/// As [`write_value`], for ASCII that needs no escapes. It writes nothing of any other text.
#[inline(always)]
fn write_plain_text(out: &mut Vec<u8>, body: &[u8]) -> Option<usize> {
    let start = out.len();
    out.push(b'"');
    for chunk in body.as_chunks::<16>().0 {
        // The 0 at the end becomes 255, which is not plain.
        let text = chunk.map(|byte| byte.wrapping_sub(1));
        out.extend_from_slice(&text);
        let plain = json::not_plain_text(&text).trailing_zeros() as usize;
        match chunk.get(plain) {
            None => {}
            Some(0) => {
                out.truncate(out.len() - 16 + plain);
                out.push(b'"');
                return Some(out.len() - start - 1);
            }
            Some(_) => break,
        }
    }
    out.truncate(start);
    None
}

impl Serialize for Key {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.texts().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut encoded = Vec::new();
        for text in Vec::<String>::deserialize(deserializer)? {
            if !json::is_value(&text) {
                return Err(D::Error::custom("a key is not JSON"));
            }
            encode(&mut encoded, Raw::new(text.as_bytes()));
        }
        Ok(Key::new(&encoded))
    }
}
