//! The node: a line loop that reads requests on standard input and answers each on standard output.
//!
//! A request's way: [`run`] frames it, `request` finds its members, `handlers` hands it to the
//! stream, and `reply` puts the answer into an envelope. `desk` lets replies out; with `--state`,
//! once `journal` has their requests on disk.

mod batch;
mod desk;
mod handlers;
mod journal;
mod reply;
mod request;
mod retries;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;

use crate::io::buffer::Buffer;
use crate::io::console::say;
use crate::io::explain;
use crate::io::frame::{Array, Kind, Line, Place};
use crate::io::framer::Framer;
use crate::io::output::{Output, unbuffered};
use crate::io::pipe_reader;
use crate::stream::options::{Limits, Options};
use crate::stream::plan::Plan;
use crate::time::Delay;
use crate::usage::OrUsage;
use desk::Desk;
use handlers::Node;
use journal::Journal;
use reply::Replies;
use request::Parser;

const UNREADABLE: &str = "cannot read standard input";
const HINT: &str = r#"waiting for JSON messages. Try {"type":"watermark","max_timestamp":"2024-01-15T10:00:00Z","allowed_lateness_ms":30000} or see --help; Ctrl-D ends."#;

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

/// The plan for a node's options, from the command line or from `configure`.
fn plan(options: Options) -> Result<Plan> {
    Plan::new(options.or_max_delay(Delay::NONE))
}

pub fn run(args: NodeArgs) -> Result<()> {
    let has_options = args.options != Options::default();
    let mut node = Node::new(plan(args.options).or_usage()?, args.limits.max_open);
    let journal = args
        .state
        .map(|dir| Journal::new(dir, has_options, &mut node));
    let from_env = std::env::var("HIGHWATER_BARE").unwrap_or_default();
    let bare = args.bare || from_env == "1" || from_env == "true";
    let (out, max_line) = (Output::stdout()?, args.limits.max_line);
    let mut server = Server {
        parser: Parser::new(&node.stream.plan),
        framer: Framer::new(Place::start(Array::Never), max_line),
        max_line,
        desk: Desk::new(node, journal.transpose()?, Replies { out, bare }),
    };

    let mut stdin = unbuffered(io::stdin()).context(UNREADABLE)?;
    if stdin.is_terminal() {
        say(HINT);
    }
    if server.desk.journal.is_some() {
        // One sync serves all the requests that have arrived.
        let chunks = pipe_reader::spawn(|| Ok(stdin), Default::default())?;
        for chunk in &chunks {
            server.read(&chunk.context(UNREADABLE)?)?;
            if chunks.is_empty() {
                server.desk.release()?;
            }
        }
    } else {
        let mut buffer = Buffer::default();
        while let chunk @ [_, ..] = buffer.read(&mut stdin).context(UNREADABLE)? {
            server.read(chunk)?;
            server.desk.release()?;
        }
    }
    server.framer.finish();
    server.answer_frames()?;
    server.desk.close()
}

/// From bytes to requests.
struct Server {
    framer: Framer,
    parser: Parser,
    max_line: usize,
    desk: Desk,
}

impl Server {
    fn read(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            self.parser.follow(&mut self.desk.node);
            let len = if self.framer.is_idle()
                && let Some(request) = self.parser.on_one_line(bytes)
                && let Some(line) = Line::around(bytes, 0..request.bytes().len(), self.max_line)
            {
                self.desk
                    .answer(&request, self.framer.skip_line(line.len))?;
                line.len
            } else {
                let len = self.framer.push_line(bytes);
                self.answer_frames()?;
                len
            };
            bytes = &bytes[len..];
        }
        Ok(())
    }

    /// Whatever is not simply one object on one line.
    fn answer_frames(&mut self) -> Result<()> {
        while let Some(frame) = self.framer.pop() {
            self.parser.follow(&mut self.desk.node);
            let ignore = |why| say(format_args!("stdin:{}: ignored: {why}", frame.line));
            match frame.kind {
                Kind::Part => {}
                Kind::TooLong => ignore(explain::too_long(self.max_line)),
                Kind::Whole => match self.parser.whole(frame.json()) {
                    Ok(request) => self.desk.answer(&request, frame.line)?,
                    Err(failure) => ignore(explain::not_json(&frame, failure)),
                },
            }
        }
        Ok(())
    }
}
