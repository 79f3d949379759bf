//! The node: a line loop that reads requests on standard input and answers each on standard output.
//!
//! [`run`] is the loop, `protocol` has the messages, and [`Node::handle`] says what each request
//! does. That hands `watermark` and `process` to the pure core, which a [`Stream`] holds:
//!
//! - a [`TumblingWindowAssigner`], or one of its siblings, says which window an event is in;
//! - a [`WatermarkGenerator`] says how far time has come;
//! - the [`WindowManager`] keeps the windows, and closes those that the watermark has reached.
//!
//! [`Stream`]: crate::stream::Stream
//! [`TumblingWindowAssigner`]: highwater::TumblingWindowAssigner
//! [`WatermarkGenerator`]: highwater::WatermarkGenerator
//! [`WindowManager`]: highwater::WindowManager

mod batch;
mod handle;
mod history;
mod identity;
mod inbox;
mod journal;
mod members;
mod message;
mod outbox;
mod protocol;
mod retries;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::diagnostics::console::say;
use crate::plan::options::{Limits, Options};
use crate::usage::OrUsage;
use handle::{Node, Notice};
use history::History;
use inbox::Inbox;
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
    let mut node = Node::new(&args.options, args.limits.max_open).or_usage()?;
    let mut history = History::open(args.state.as_deref(), &args.options, &mut node)?;
    let mut inbox = Inbox::open(args.limits.max_line, args.state.is_some())?;
    let mut outbox = Outbox::open(args.bare)?;

    while inbox.wait()? {
        inbox.for_each_message(|message, line| {
            let Envelope { src, dest, body } = message.envelope;
            // A request that has been answered before gets the same reply, and is not handled again.
            let reply = history.once(message, &mut node, |node| node.handle(body));
            node.stream().check_rows()?;
            outbox.send(Envelope {
                src: node.id().or(dest),
                dest: src,
                body: &reply,
            });

            tell(node.take_notices(), line);
            if history.is_full() || outbox.is_full() {
                history.release(&mut outbox, &mut node)?;
            }
            Ok(())
        })?;
        if inbox.is_empty() {
            history.release(&mut outbox, &mut node)?;
        }
    }

    history.save(&mut node)?;
    node.end_of_input(args.state.is_some()).iter().for_each(say);
    Ok(())
}

fn tell(notices: Vec<Notice>, line: u64) {
    for notice in notices {
        match notice {
            Notice::AboutRequest(text) => say(format_args!("stdin:{line}: {text}")),
            Notice::AboutStream(text) => say(text),
        }
    }
}
