//! The requests that share one sync, as they were sent. On disk they are one line: a JSON array.

use anyhow::{Context, Result};

use super::message::{Message, Parser};
use super::protocol::Request;

/// This is far fewer than the replies that are remembered, so that a whole batch can be retried.
const MOST_REQUESTS: usize = 4096;
const MOST_BYTES: usize = 4 << 20;

#[derive(Default)]
pub struct Batch {
    /// The array without its closing bracket.
    text: Vec<u8>,
    requests: usize,
    pub changes_state: bool,
}

impl Batch {
    pub fn push(&mut self, message: &Message) {
        self.text.push(if self.requests == 0 { b'[' } else { b',' });
        let start = self.text.len();
        self.text.extend_from_slice(message.text);
        for newline in memchr::memchr_iter(b'\n', message.text) {
            self.text[start + newline] = b' ';
        }
        self.requests += 1;
        self.changes_state |= !matches!(
            message.envelope.body,
            Request::Echo { .. } | Request::Status
        );
    }

    pub fn is_full(&self) -> bool {
        self.requests >= MOST_REQUESTS || self.text.len() >= MOST_BYTES
    }

    pub fn to_line(&self) -> Vec<u8> {
        [&self.text[..], b"]"].concat()
    }

    pub fn for_each_message(&self, visit: impl FnMut(&Message) -> Result<()>) -> Result<()> {
        for_each_message(&self.to_line(), &mut Parser::new(), visit)
    }

    pub fn clear(&mut self) {
        self.text.clear();
        (self.requests, self.changes_state) = (0, false);
    }
}

/// Parses the requests of a line that [`Batch::to_line`] has made.
pub fn for_each_message(
    mut line: &[u8],
    parser: &mut Parser,
    mut visit: impl FnMut(&Message) -> Result<()>,
) -> Result<()> {
    while let [b'[' | b',', messages @ ..] = line {
        let message = parser
            .on_one_line(messages)
            .context("a request is not JSON")?;
        visit(&message)?;
        line = &messages[message.text.len()..];
    }
    Ok(())
}
