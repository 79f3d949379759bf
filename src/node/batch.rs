//! The requests that share one sync, as they were sent. On disk they are one line: a JSON array.

use anyhow::{Context, Result};

use super::handlers::Node;
use super::request::{Parser, Request};

/// Well within the retries that are remembered.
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
    pub fn push(&mut self, request: &Request) {
        self.text.push(if self.requests == 0 { b'[' } else { b',' });
        let start = self.text.len();
        self.text.extend_from_slice(request.bytes());
        for newline in memchr::memchr_iter(b'\n', request.bytes()) {
            self.text[start + newline] = b' ';
        }
        self.requests += 1;
        self.changes_state |= !matches!(&*request.kind(), b"echo" | b"status");
    }

    pub fn is_full(&self) -> bool {
        self.requests >= MOST_REQUESTS || self.text.len() >= MOST_BYTES
    }

    pub fn to_line(&self) -> Vec<u8> {
        [&self.text[..], b"]"].concat()
    }

    pub fn clear(&mut self) {
        self.text.clear();
        (self.requests, self.changes_state) = (0, false);
    }
}

/// Parses the requests of a line, each under the options that the node has by then.
pub fn for_each_request(
    mut line: &[u8],
    parser: &mut Parser,
    node: &mut Node,
    mut visit: impl FnMut(&mut Node, &Request),
) -> Result<()> {
    while let [b'[' | b',', requests @ ..] = line {
        parser.follow(node);
        let request = parser
            .on_one_line(requests)
            .context("a request is not JSON")?;
        visit(node, &request);
        line = &requests[request.bytes().len()..];
    }
    Ok(())
}
