//! The ways in which a text may lie in a file.

use std::io::Write;

use flate2::{Compression, write::GzEncoder};

pub type Packing = fn(&str) -> Vec<u8>;

/// The first leaves the text as it is.
pub const PACKINGS: [Packing; 5] = [
    |text| text.into(),
    |text| in_two_members(text.as_bytes(), |half| gzip(half)),
    |text| in_two_members(text.as_bytes(), |half| zstd(half)),
    |text| utf16(&format!("\u{feff}{text}"), u16::to_le_bytes),
    |text| gzip(utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
];

fn in_two_members(bytes: &[u8], compress: fn(&[u8]) -> Vec<u8>) -> Vec<u8> {
    let (first, second) = bytes.split_at(bytes.len() / 2);
    [compress(first), compress(second)].concat()
}

pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn zstd(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}
