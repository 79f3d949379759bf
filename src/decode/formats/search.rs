//! Finds the end of a cell. Cells are so short that calling `memchr` takes longer than searching,
//! and a loop over their bytes ends with a wrongly predicted branch.

use wide::u8x16;

/// The first `a` or `b` in `line`, from `at` on.
#[inline(always)]
pub fn find(line: &[u8], mut at: usize, a: u8, b: u8) -> Option<usize> {
    let matches = |chunk: &[u8; 16]| {
        let chunk = u8x16::new(*chunk);
        (chunk.simd_eq(u8x16::splat(a)) | chunk.simd_eq(u8x16::splat(b))).to_bitmask()
    };
    let first = |at: usize, bits: u32| (bits != 0).then(|| at + bits.trailing_zeros() as usize);
    while let Some(chunk) = line.get(at..)?.first_chunk() {
        if let Some(found) = first(at, matches(chunk)) {
            return Some(found);
        }
        at += 16;
    }
    match line.last_chunk() {
        Some(chunk) => first(at, matches(chunk) >> (at + 16 - line.len())),
        None => (at..line.len()).find(|at| line[*at] == a || line[*at] == b),
    }
}
