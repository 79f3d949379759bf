//! From requests to replies. Replies wait until they are released: before the next read, and with
//! `--state` only once what they acknowledge is on disk.

use anyhow::Result;

use super::batch;
use super::handlers::Node;
use super::journal::Journal;
use super::reply::{Failure, Replies};
use super::request::{Parser, Request};
use crate::io::console::{counted, say};

pub struct Desk {
    pub node: Node,
    pub journal: Option<Journal>,
    replies: Replies,
    body: Vec<u8>,
}

impl Desk {
    pub fn new(node: Node, journal: Option<Journal>, replies: Replies) -> Self {
        Self {
            node,
            journal,
            replies,
            body: Vec::new(),
        }
    }

    pub fn answer(&mut self, request: &Request, line: u64) -> Result<()> {
        if request.is_reply() {
            return Ok(());
        }
        let Self {
            node,
            replies,
            body,
            ..
        } = self;
        body.clear();
        let Some(journal) = &mut self.journal else {
            node.answer(request, line, body);
            replies.push(request, body, node.id.as_deref());
            return replies.out.flush_if_full();
        };
        let outcome = journal.answer(node, request, line, body);
        replies.push(request, body, node.id.as_deref());
        if journal.batch.is_full() || outcome.is_err() {
            self.release()?;
        }
        outcome
    }

    pub fn release(&mut self) -> Result<()> {
        let Self { node, replies, .. } = self;
        let Some(journal) = &mut self.journal else {
            return replies.out.flush();
        };
        if let Err(error) = journal.commit() {
            replies.out.buffer.clear();
            let (line, mut parser) = (journal.batch.to_line(), Parser::new(&node.stream.plan));
            batch::for_each_request(&line, &mut parser, node, |node, request| {
                replies.push(
                    request,
                    &Failure::crash(&error).body(request),
                    node.id.as_deref(),
                );
            })?;
            replies.out.flush().ok();
            return Err(error);
        }
        replies.out.flush()?;
        journal.mark_answered(node)
    }

    /// The input has ended.
    pub fn close(mut self) -> Result<()> {
        self.release()?;
        self.node.report_missing_fields();
        let mut fate = "not written";
        if let Some(journal) = &mut self.journal {
            journal.save(&mut self.node)?;
            fate = "saved";
        }
        if let open @ 1.. = self.node.stream.manager.count_open() {
            say(format_args!(
                r#"the input ended with {} still open and {fate}; send {{"type":"flush","msg_id":1}} to get the rows"#,
                counted(open as u64, "window")
            ));
        }
        Ok(())
    }
}
