//! The places where a string of plain text may end, found for a whole line at once. Searching from
//! each quote would take fewer steps, but every search would have to wait for the one before it.

use super::scan::{self, LEN};

/// The rest of a longer line is searched.
const MOST_BYTES: usize = 1024;

/// A bit for each byte that is [not plain text](scan::not_plain_text).
#[derive(Clone, Copy, Default)]
pub struct StringEnds<'a>(&'a [u8]);

pub type Room = [u8; MOST_BYTES / 8];

impl<'a> StringEnds<'a> {
    pub fn of_first_line(bytes: &[u8], room: &'a mut Room) -> Self {
        let mut len = 0;
        let blocks = bytes.as_chunks::<{ 4 * LEN }>().0;
        for (block, word) in blocks.iter().zip(room.as_chunks_mut().0) {
            let (mut stops, mut newlines) = (0, 0);
            for (index, chunk) in block.as_chunks().0.iter().enumerate() {
                stops |= u64::from(scan::not_plain_text(chunk)) << (index * LEN);
                newlines |= scan::equal(chunk, &[b'\n'; LEN]);
            }
            (*word, len) = (stops.to_le_bytes(), len + 8);
            if newlines != 0 {
                // Whatever is in the next word is behind the newline, where every string has ended.
                len += 8;
                break;
            }
        }
        Self(&room[..len.min(MOST_BYTES / 8)])
    }

    /// The first such byte from `at` on, if it is near and known. `at` is not past the newline.
    #[inline(always)]
    pub fn next(self, at: usize) -> Option<usize> {
        let word = self.0.get(at / 8..at / 8 + 8)?.first_chunk()?;
        let stops = u64::from_le_bytes(*word) >> (at % 8);
        (stops != 0).then(|| at + stops.trailing_zeros() as usize)
    }
}
