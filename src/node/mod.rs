//! The node: a line loop that reads requests on standard input and answers each on standard output.
//!
//! [`run`] is the loop, `protocol` has the messages, and [`Node::handle`] says what each request
//! does. That hands `watermark` and `process` to the pure core, which [`Stream::new`] builds:
//!
//! - a [`TumblingWindowAssigner`], or one of its siblings, says which window an event is in;
//! - a [`WatermarkGenerator`] says how far time has come;
//! - the [`WindowManager`] keeps the windows, and closes those that the watermark has reached.
//!
//! [`Stream::new`]: crate::stream::Stream::new
//! [`TumblingWindowAssigner`]: highwater::TumblingWindowAssigner
//! [`WatermarkGenerator`]: highwater::WatermarkGenerator
//! [`WindowManager`]: highwater::WindowManager

mod handle;
mod history;
mod inbox;
mod journal;
mod members;
mod outbox;
mod protocol;
mod retries;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::diagnostics::OrUsage;
use crate::diagnostics::console::say;
use crate::json::Raw;
use crate::plan::options::{Limits, Options};
use handle::{Node, Notice};
use history::History;
use inbox::Inbox;
use members::Typos;
use outbox::Outbox;
use protocol::Envelope;

#[derive(Args, Debug)]
pub struct NodeArgs {
    /// Write each reply's body without its envelope; HIGHWATER_BARE=1 does the same
    #[arg(long, help_heading = "Node")]
    bare: bool,

    /// Keep the stream in this directory across restarts; {node} stands for the node's id
    #[arg(long, value_name = "DIR", help_heading = "Node")]
    state: Option<PathBuf>,

    #[command(flatten)]
    options: Options,

    #[command(flatten)]
    limits: Limits,
}

pub fn run(args: NodeArgs) -> Result<()> {
    let mut node = Node::new(&args.options, args.limits).or_usage()?;
    let mut history = History::open(args.state.as_deref(), &args.options, &mut node)?;
    let mut inbox = Inbox::open(args.limits.max_line)?;
    let mut outbox = Outbox::open(args.bare)?;
    let mut typos = Typos::default();

    while let Some(frame) = inbox.next_message()? {
        let text = Raw::new(frame.json());
        let message = protocol::parse(text);
        let Envelope { src, dest, body } = &message;
        if !body.is_reply {
            // A request that has been answered before gets the same reply, and is not handled
            // again.
            let reply = match history.first_reply(&message, text, &mut node) {
                Some(reply) => reply,
                None => history.record(node.handle(body.request), body.msg_id, &node),
            };
            outbox.send(Envelope {
                src: node.id().or(*dest),
                dest: *src,
                body: reply,
            });
            tell(typos.check(body), node.take_notices(), frame.line);
        }
        if inbox.is_empty()? || outbox.is_full() || history.is_full() {
            history.release(&mut outbox, &mut node)?;
        }
    }

    history.save(&mut node)?;
    node.end_of_input(args.state.is_some()).iter().for_each(say);
    Ok(())
}

fn tell(typos: Vec<String>, notices: Vec<Notice>, line: u64) {
    for notice in typos.into_iter().map(Notice::AboutRequest).chain(notices) {
        match notice {
            Notice::AboutRequest(text) => say(format_args!("stdin:{line}: {text}")),
            Notice::AboutStream(text) => say(text),
        }
    }
}
