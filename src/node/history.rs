//! What the node has answered before: recent replies for retries, and with `--state` a journal.
//!
//! Requests are journaled in batches, as they were sent, and a restart answers them again in
//! silence on top of the last snapshot. A kill can come after a batch is on disk and before its
//! replies are out. The client then sends it again, and must get the replies that it missed even
//! for requests that are no retries by the usual rule, such as a `status` or one that failed. So
//! each batch is marked once it has been answered, and a restart keeps the replies of the unmarked
//! one.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::handle::Node;
use super::journal::{self, Admission, Journal};
use super::outbox::Outbox;
use super::protocol::{Body, Code, Envelope, Failure, Json, Reply, Request, parse};
use super::retries::{Answered, Digest, Retries};
use crate::json::Raw;
use crate::plan::options::{Limits, Options};
use crate::plan::settings::Settings;
use crate::state::{StateFile, Store};
use crate::stream::Snapshot;
use crate::time::Timeline;

const TOOL: &str = "node";
const FORGOTTEN: &str = "this is a retry, and the request has been counted once; its first reply \
    is gone, because only the latest 64 MiB of replies are kept";

type Replies = VecDeque<(Digest, String)>;

/// Written with borrowed parts and read with owned ones.
#[derive(Serialize, Deserialize)]
struct Saved<S, R> {
    /// The options of the first command line, and those in force.
    started_with: Settings,
    options: Settings,
    /// The journal must be replayed under the limit that it was written under.
    max_open: usize,
    node_id: Option<String>,
    stream: S,
    #[serde(default)]
    timeline: Timeline,
    retries: R,
    unanswered: Replies,
}

pub struct History {
    retries: Retries,
    /// Replies that the last process may not have got out.
    unanswered: Replies,
    /// The request that is being handled, if it may come again as a retry.
    current: Option<Digest>,
    /// How many events had been taken before that request.
    taken: u64,
    journal: Option<Journal>,
    started_with: Settings,
    /// A command line without options goes with any state.
    has_options: bool,
    /// Why the state could not be opened. It ends the node once `init` has its reply.
    failure: Option<anyhow::Error>,
}

/// Answering each request once.
impl History {
    /// The reply to a message that must not be handled: a retry, or one that the state cannot take.
    /// Any other message's reply must go to [`History::record`].
    pub fn first_reply(
        &mut self,
        message: &Envelope<Body>,
        text: Raw,
        node: &mut Node,
    ) -> Option<Json> {
        if let Err(failure) = self.write_to_journal(message.body.request, text, node) {
            return Some(Reply::Error(failure).to_body(message.body.msg_id));
        }
        self.recall(message, node)
    }

    fn recall(&mut self, message: &Envelope<Body>, node: &Node) -> Option<Json> {
        (self.current, self.taken) = (None, node.stream().counters().taken());
        // Without `init` or a state, the sender is probably a person or a script, for whom a
        // repeated line is a new request.
        if node.id().is_none() && self.journal.is_none() {
            return None;
        }
        let (request, digest) = (message.body.request, Digest::of(message)?);
        let missed = self.unanswered.iter().position(|(old, _)| *old == digest);
        let reply = match (request, missed) {
            (Request::Init(_), _) => return None,
            (_, Some(missed)) => self.unanswered.remove(missed).map(|(_, reply)| reply),
            (Request::Process(_) | Request::Watermark(_) | Request::Flush, None) => {
                self.current = Some(digest);
                self.retries.find(digest, self.taken)?.reply.clone()
            }
            _ => return None,
        };
        let forgotten = || Reply::Error(Code::ReplyForgotten.because(FORGOTTEN));
        let reply = reply.and_then(|reply| RawValue::from_string(reply).ok());
        Some(reply.unwrap_or_else(|| forgotten().to_body(message.body.msg_id)))
    }

    /// Writes the body of a new reply, and remembers it for a retry.
    pub fn record(&mut self, reply: Reply, in_reply_to: Option<Raw>, node: &Node) -> Json {
        let body = reply.to_body(in_reply_to);
        match (reply, self.current) {
            (Reply::ConfigureOk { is_new_stream }, _) if is_new_stream => {
                self.retries = Retries::default();
            }
            (Reply::Error(_), _) | (_, None) => {}
            (reply, Some(digest)) => self.retries.push(Answered {
                digest,
                reply: Some(body.get().into()),
                accepted: matches!(reply, Reply::FlushOk { .. }).then_some(self.taken),
            }),
        }
        // The client has moved on, and a `flush` that it repeats from now on is a new one.
        if node.stream().counters().taken() != self.taken {
            self.unanswered.clear();
        }
        body
    }

    /// Whether it is time for [`History::release`].
    pub fn is_full(&self) -> bool {
        self.journal.as_ref().is_some_and(Journal::is_full) || self.failure.is_some()
    }

    /// Lets the replies out, once what they acknowledge is on disk. If it cannot be put there,
    /// their requests get an error instead.
    pub fn release(&mut self, outbox: &mut Outbox, node: &mut Node) -> Result<()> {
        let Some(journal) = &mut self.journal else {
            return outbox.flush();
        };
        if let Err(error) = journal.commit() {
            let crash = Reply::Error(Code::Crash.because(&error));
            outbox.take_back();
            for text in journal::messages(&journal.batch())? {
                let Envelope { src, dest, body } = parse(text);
                outbox.send(Envelope {
                    src: node.id().or(dest),
                    dest: src,
                    body: crash.to_body(body.msg_id),
                });
            }
            outbox.flush().ok();
            return Err(error);
        }
        outbox.flush()?;
        self.failure.take().map_or(Ok(()), Err)?;
        if journal.mark_answered()? {
            self.save(node)?;
        }
        Ok(())
    }
}

/// The state on disk.
impl History {
    /// Brings `node` to where the state left it.
    pub fn open(state: Option<&Path>, given: &Options, node: &mut Node) -> Result<Self> {
        let mut history = Self {
            retries: Retries::default(),
            unanswered: Replies::new(),
            current: None,
            taken: 0,
            journal: state.map(Journal::new),
            started_with: node.stream().plan().options.to_settings(),
            has_options: *given != Options::default(),
            failure: None,
        };
        if let Some(dir) = state.filter(|dir| !journal::is_named_by_init(dir)) {
            history.open_store(dir, node)?;
        }
        Ok(history)
    }

    fn write_to_journal(
        &mut self,
        request: Request,
        text: Raw,
        node: &mut Node,
    ) -> Result<(), Failure> {
        if let Some(journal) = &self.journal
            && let Admission::Open(dir) = journal.admit(request, node.id())?
        {
            let opened = self.open_store(&dir, node);
            opened.map_err(|error| Code::Crash.because(self.failure.insert(error)))?;
        }
        if let Some(journal) = &mut self.journal {
            journal.push(request, text);
        }
        Ok(())
    }

    fn open_store(&mut self, dir: &Path, node: &mut Node) -> Result<()> {
        let (store, stored) = Store::open(dir)?;
        if let Some(stored) = stored {
            self.recover(&stored, node)?;
        }
        self.journal.as_mut().context("there is no state")?.store = Some(store);
        self.save(node)
    }

    fn recover(&mut self, stored: &StateFile, node: &mut Node) -> Result<()> {
        let saved: Saved<Snapshot, Retries> = stored.snapshot(TOOL)?;
        let max_open = node.stream().max_open();
        let restored = Options::from_settings(&saved.options).and_then(|options| {
            Node::restore(
                &options,
                Limits {
                    max_open: saved.max_open,
                    ..node.limits()
                },
                saved.node_id,
                saved.stream,
            )
        });
        *node = stored.or_damaged(restored)?;
        node.timeline = saved.timeline;
        (self.retries, self.unanswered) = (saved.retries, saved.unanswered);

        let mut unmarked = Replies::new();
        for entry in stored.journal()? {
            let entry = entry?;
            if entry == journal::ANSWERED {
                unmarked.clear();
            }
            for text in stored.or_damaged(journal::messages(&entry))? {
                let message = parse(text);
                let reply = self.recall(&message, node).unwrap_or_else(|| {
                    let reply = node.handle(message.body.request);
                    self.record(reply, message.body.msg_id, node)
                });
                unmarked.extend(Digest::of(&message).map(|it| (it, reply.get().into())));
            }
        }
        unmarked.append(&mut self.unanswered);
        self.unanswered = unmarked;
        node.end_replay(max_open);

        let given = std::mem::replace(&mut self.started_with, saved.started_with);
        let in_force = node.stream().plan().options.to_settings();
        if !self.has_options || given == self.started_with || given == in_force {
            return Ok(());
        }
        Err(stored.other_options(&self.started_with, &given))
    }

    /// Folds the journal into a new snapshot.
    pub fn save(&mut self, node: &mut Node) -> Result<()> {
        let Some(store) = self.journal.as_mut().and_then(|it| it.store.as_mut()) else {
            return Ok(());
        };
        let saved = Saved {
            started_with: self.started_with.clone(),
            options: node.stream().plan().options.to_settings(),
            max_open: node.stream().max_open(),
            node_id: node.id().map(|id| String::from_utf8_lossy(id.bytes).into()),
            timeline: node.timeline,
            stream: node.snapshot(),
            retries: &self.retries,
            unanswered: self.unanswered.clone(),
        };
        store.save(TOOL, &saved)
    }
}
