//! What the node has answered before: recent replies for retries, and with `--state` a journal.
//!
//! Requests are journaled in batches, as they were sent, and a restart answers them again in
//! silence on top of the last snapshot. A kill can come after a batch is on disk and before its
//! replies are out. The client then sends it again, and must get the replies that it missed even
//! for requests that are no retries by the usual rule, such as a `status` or one that failed. So
//! each batch is marked once it has been answered, and a restart keeps the replies of the unmarked
//! one.

mod journal;
mod older;
mod retries;

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::handle::Node;
use super::protocol::{Body, Code, Envelope, Failure, Json, Reply, Request, parse};
use super::stdio::Outbox;
use crate::plan::options::{Limits, Options};
use crate::plan::settings::{Settings, quote_fields_with_keywords};
use crate::state::{StateFile, Store};
use crate::stream::Snapshot;
use crate::time::Timeline;
use journal::{Admission, Journal};
use retries::{Answered, Digest, Retries};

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

pub struct Recovery {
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
impl Recovery {
    /// The reply to a message that must not be handled: a retry, or one that the state cannot take.
    /// Any other message's reply must go to [`Recovery::remember`].
    pub fn earlier_reply(
        &mut self,
        message: &Envelope<Body>,
        text: &RawValue,
        node: &mut Node,
    ) -> Option<Json> {
        if let Err(failure) = self.write_to_journal(&message.body.request, text, node) {
            return Some(Reply::Error(failure).to(message.body.msg_id.as_deref()));
        }
        self.recall(message, node)
    }

    fn recall(&mut self, message: &Envelope<Body>, node: &Node) -> Option<Json> {
        (self.current, self.taken) = (None, node.stream.counters().taken());
        // Without `init` or a state, the sender is probably a person or a script, for whom a
        // repeated line is a new request.
        if node.id.is_none() && self.journal.is_none() {
            return None;
        }
        let (request, digest) = (&message.body.request, Digest::of(message)?);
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
        Some(reply.unwrap_or_else(|| forgotten().to(message.body.msg_id.as_deref())))
    }

    /// Remembers a new reply for a retry, and gives its `body` back.
    pub fn remember(&mut self, reply: &Reply, body: Json, node: &Node) -> Json {
        match (reply, self.current) {
            (Reply::ConfigureOk { is_new_stream }, _) if *is_new_stream => {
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
        if node.stream.counters().taken() != self.taken {
            self.unanswered.clear();
        }
        body
    }

    /// Whether it is time for [`Recovery::release`].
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
            let texts = journal::messages(&journal.batch())?;
            for Envelope { src, dest, body } in texts.iter().filter_map(|text| parse(text)) {
                let (src, dest, reply) = (
                    node.id.clone().or(dest),
                    src,
                    crash.to(body.msg_id.as_deref()),
                );
                outbox.send(
                    Envelope {
                        src,
                        dest,
                        body: reply,
                    },
                    body.is_bare,
                );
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
impl Recovery {
    /// Brings `node` to where the state left it.
    pub fn open(state: Option<&Path>, given: &Options, node: &mut Node) -> Result<Self> {
        let mut recovery = Self {
            retries: Retries::default(),
            unanswered: Replies::new(),
            current: None,
            taken: 0,
            journal: state.map(Journal::new),
            started_with: node.stream.plan().options.to_settings(),
            has_options: *given != Options::default(),
            failure: None,
        };
        if let Some(dir) = state.filter(|dir| !journal::is_named_by_init(dir)) {
            recovery.open_store(dir, node)?;
        }
        Ok(recovery)
    }

    fn write_to_journal(
        &mut self,
        request: &Request,
        text: &RawValue,
        node: &mut Node,
    ) -> Result<(), Failure> {
        if let Some(journal) = &self.journal
            && let Admission::Open(dir) = journal.admit(request, node.id.as_deref())?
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
        let mut saved: Saved<Snapshot, Retries> = stored.snapshot(TOOL)?;
        let is_older = stored.version < 4;
        if is_older {
            quote_fields_with_keywords(&mut saved.started_with);
            quote_fields_with_keywords(&mut saved.options);
        }
        let limits = node.stream.plan().limits;
        let options = Options::from_settings(&saved.options);
        let as_then = Limits {
            max_open: saved.max_open,
            ..limits
        };
        *node = stored.or_damaged(options.and_then(|options| Node::new(&options, as_then)))?;
        stored.or_damaged(node.stream.restore(saved.stream))?;
        node.id = stored.or_damaged(saved.node_id.map(RawValue::from_string).transpose())?;
        node.translator.timeline = saved.timeline;
        (self.retries, self.unanswered) = (saved.retries, saved.unanswered);

        let mut unmarked = Replies::new();
        for entry in stored.journal()? {
            let entry = entry?;
            if entry == journal::ANSWERED {
                unmarked.clear();
            }
            for text in stored.or_damaged(journal::messages(&entry))? {
                let text = if is_older {
                    older::as_it_was_read(&text)
                } else {
                    text
                };
                let Some(mut message) = parse(&text) else {
                    continue;
                };
                if let (true, Request::Configure(settings)) = (is_older, &mut message.body.request)
                {
                    quote_fields_with_keywords(settings);
                }
                let digest = Digest::of(&message);
                let reply = self.recall(&message, node).unwrap_or_else(|| {
                    let reply = node.handle(message.body.request);
                    self.remember(&reply, reply.to(message.body.msg_id.as_deref()), node)
                });
                unmarked.extend(digest.map(|it| (it, reply.get().into())));
            }
        }
        unmarked.append(&mut self.unanswered);
        self.unanswered = unmarked;
        node.stream.set_max_open(limits.max_open);
        node.translator.forget_notices();

        let given = std::mem::replace(&mut self.started_with, saved.started_with);
        let in_force = node.stream.plan().options.to_settings();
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
            options: node.stream.plan().options.to_settings(),
            max_open: node.stream.plan().limits.max_open,
            node_id: node.id.as_ref().map(|id| id.get().into()),
            timeline: node.translator.timeline,
            stream: node.stream.snapshot(),
            retries: &self.retries,
            unanswered: self.unanswered.clone(),
        };
        store.save(TOOL, &saved)
    }
}
