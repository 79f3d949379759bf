//! Has blocks read and decoded ahead of their turn, by any thread.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use crate::decode::decoder::Decoder;
use crate::decode::reader::Block;
use crate::io::frame::Place;
use crate::pool::{Pool, Ticket};
use crate::source::blocks::Content;

/// Small enough to stay in the cache while it is decoded. Many inputs get shorter blocks.
const BLOCK_LEN: u64 = 256 << 10;
const LEAST_BLOCK_LEN: u64 = 16 << 10;
const MOST_SPARE: usize = 8;

/// There is no block if its file has been truncated.
pub type Pending = Ticket<io::Result<Option<Block>>>;

thread_local! {
    /// A thread keeps its decoder from block to block, with the shapes that it has learned.
    static DECODER: RefCell<Option<Decoder>> = const { RefCell::new(None) };
}

pub struct Ahead {
    pool: Pool,
    spare: Vec<Block>,
    /// How many inputs are being read.
    pub inputs: usize,
}

impl Ahead {
    pub fn new(pool: Pool) -> Self {
        Self {
            pool,
            spare: Vec::new(),
            inputs: 1,
        }
    }

    /// How many blocks an input that is at `place` has ahead, and how long they are.
    pub fn pace(&self, place: Place, can_decode: bool) -> (usize, u64) {
        let (inputs, threads) = (self.inputs.max(1), self.pool.threads);
        let len = (8 * BLOCK_LEN / inputs as u64).clamp(LEAST_BLOCK_LEN, BLOCK_LEN);
        if !can_decode {
            return (1, len / 8);
        }
        // A line across the edge of two blocks is read slowly, so long lines get longer blocks.
        let mean_line = if place.is_in_array() {
            0
        } else {
            place.offset / place.line
        };
        let count = if threads == 1 {
            1
        } else {
            (4 * threads.min(16) / inputs).max(2)
        };
        (count, mean_line.saturating_mul(32).clamp(len, 8 * len))
    }

    /// There is no `decoder` while the dialect is not settled.
    pub fn submit(&mut self, content: Content, decoder: Option<Arc<Decoder>>) -> Pending {
        let mut block = self.spare.pop().unwrap_or_default();
        self.pool.submit(move || {
            let is_intact = content.load(&mut block.bytes)?;
            block.batch.clear();
            if let Some(decoder) = &decoder {
                DECODER.with_borrow_mut(|own| {
                    own.take_if(|own| {
                        (&own.dialect, &own.file) != (&decoder.dialect, &decoder.file)
                    });
                    let own = own.get_or_insert_with(|| Decoder::clone(decoder));
                    own.read_lines(&block.bytes, &mut block.batch);
                });
            }
            block.decoder = decoder;
            Ok(is_intact.then_some(block))
        })
    }

    pub fn wait(&self, pending: Pending) -> io::Result<Option<Block>> {
        self.pool.wait(pending)
    }

    pub fn recycle(&mut self, block: Block) {
        if !block.bytes.is_empty() && self.spare.len() < MOST_SPARE {
            self.spare.push(block);
        }
    }
}
