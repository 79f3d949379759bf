//! Questions about sixteen bytes at once. Each answer has a bit for each byte, the first lowest.

use wide::u8x16;

pub const LEN: usize = 16;

/// Quotes, backslashes, control characters and bytes that are not ASCII.
#[inline(always)]
pub fn not_plain_text(chunk: &[u8; LEN]) -> u32 {
    let chunk = u8x16::new(*chunk);
    // Flipping one bit puts the quote right after the control characters, so one comparison finds
    // both. Only the top bit of each byte counts, and outside ASCII it is set already.
    let low = (chunk ^ u8x16::splat(0x02)) - u8x16::splat(0x21);
    (chunk.simd_eq(u8x16::splat(b'\\')) | low | chunk).to_bitmask()
}

/// Whatever is not a digit; the bits above the sixteenth are set too.
#[inline(always)]
pub fn not_digits(chunk: &[u8; LEN]) -> u32 {
    let values = u8x16::new(*chunk) - u8x16::splat(b'0');
    !values.min(u8x16::splat(9)).simd_eq(values).to_bitmask()
}

#[inline(always)]
pub fn equal(a: &[u8; LEN], b: &[u8; LEN]) -> u32 {
    u8x16::new(*a).simd_eq(u8x16::new(*b)).to_bitmask()
}
