//! The node: a line loop that reads requests on standard input and answers each on standard output.
//!
//! Start with three files: [`run`] is the loop, `protocol` has the messages, and
//! [`Node::handle`] says what each request does. The node hands `watermark` and `process` to the
//! pure core, which [`Node::new`] builds:
//!
//! - a [`TumblingWindowAssigner`], or one of its siblings, says which window an event is in;
//! - a [`WatermarkGenerator`] says how far time has come;
//! - the [`WindowManager`] keeps the windows, and closes those that the watermark has reached.
//!
//! `recovery` wraps it, so that a request counts once although it is sent again or the node is
//! killed.
//!
//! [`TumblingWindowAssigner`]: highwater::TumblingWindowAssigner
//! [`WatermarkGenerator`]: highwater::WatermarkGenerator
//! [`WindowManager`]: highwater::WindowManager

mod handle;
mod protocol;
mod recovery;
mod stdio;
#[cfg(test)]
mod tests;
mod translate;
mod typos;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::diagnostics::OrUsage;
use crate::diagnostics::console::say;
use crate::plan::options::{Limits, Options};
use crate::text::counted;
use handle::Node;
use protocol::Envelope;
use recovery::Recovery;
use stdio::{Inbox, Outbox};
use translate::Notice;
use typos::Typos;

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
    let mut recovery = Recovery::open(args.state.as_deref(), &args.options, &mut node)?;
    let mut inbox = Inbox::open(args.limits.max_line)?;
    let mut outbox = Outbox::open(args.bare)?;
    let mut typos = Typos::default();

    while let Some((line, text)) = inbox.next_message()? {
        if let Some(message) = protocol::parse(&text) {
            let warnings = typos.check(&message.body);
            let earlier_reply = recovery.earlier_reply(&message, &text, &mut node);

            let Envelope { src, dest, body } = message;
            let reply = earlier_reply.unwrap_or_else(|| {
                let reply = node.handle(body.request);
                recovery.remember(&reply, reply.to(body.msg_id.as_deref()), &node)
            });
            let (src, dest) = (node.id.clone().or(dest), src);
            outbox.send(
                Envelope {
                    src,
                    dest,
                    body: reply,
                },
                body.is_bare,
            );

            tell(warnings, node.translator.take_notices(), line);
        }
        // Replies wait for one another only while more requests are at hand.
        if inbox.is_empty()? || outbox.is_full() || recovery.is_full() {
            recovery.release(&mut outbox, &mut node)?;
        }
    }

    recovery.save(&mut node)?;
    node.translator.last_notices().for_each(say);
    if let open @ 1.. = node.stream.manager.count_open() as u64 {
        say(format_args!(
            r#"the input ended with {} still open and {}; send {{"type":"flush","msg_id":1}} to get the rows"#,
            counted(open, "window"),
            if args.state.is_some() {
                "saved"
            } else {
                "not written"
            }
        ));
    }
    Ok(())
}

fn tell(warnings: Vec<String>, notices: Vec<Notice>, line: u64) {
    for notice in warnings
        .into_iter()
        .map(Notice::AboutRequest)
        .chain(notices)
    {
        match notice {
            Notice::AboutRequest(text) => say(format_args!("stdin:{line}: {text}")),
            Notice::AboutStream(text) => say(text),
        }
    }
}
