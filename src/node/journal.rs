//! `--state` for the node. Requests are journaled in batches, as they were sent, and a restart
//! answers them again in silence on top of the last snapshot.
//!
//! A kill can come after a batch is on disk and before its replies are out. The client then sends
//! it again, and must get the replies that it missed even for requests that are no retries by the
//! usual rule, such as a `status` or one that failed. So the journal marks each batch once it has
//! been answered, and a restart keeps the replies of the unmarked one.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::batch::{self, Batch};
use super::handle::Node;
use super::identity::{Digest, Identity};
use super::message::{Message, Parser};
use super::protocol::{Body, Code, Failure, Reply, Request};
use super::retries::Retries;
use crate::json::{Embedded, Raw};
use crate::plan::options::Options;
use crate::plan::settings::Settings;
use crate::state::{Store, Stored};
use crate::stream::Snapshot;
use crate::time::Timeline;

const TOOL: &str = "node";
const PLACEHOLDER: &str = "{node}";
const ANSWERED: &[u8] = b"\"answered\"";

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

pub struct Journal {
    dir: PathBuf,
    /// `None` until `init` has said what `{node}` stands for.
    store: Option<Store>,
    started_with: Settings,
    /// A command line without options goes with any state.
    has_options: bool,
    /// The requests whose replies are waiting.
    batch: Batch,
    retries: Retries,
    /// Replies that the last process may not have got out.
    unanswered: Replies,
    /// Why the state could not be opened. It ends the node once `init` has its reply.
    failure: Option<anyhow::Error>,
}

impl Journal {
    pub fn new(dir: &Path, given: &Options, node: &mut Node) -> Result<Self> {
        let mut journal = Self {
            dir: dir.into(),
            store: None,
            started_with: node.stream().plan().options.to_settings(),
            has_options: *given != Options::default(),
            batch: Batch::default(),
            retries: Retries::default(),
            unanswered: Replies::new(),
            failure: None,
        };
        if !journal.is_named_by_init() {
            journal.open(dir, node)?;
        }
        Ok(journal)
    }

    fn is_named_by_init(&self) -> bool {
        self.dir
            .to_str()
            .is_some_and(|dir| dir.contains(PLACEHOLDER))
    }

    fn open(&mut self, dir: &Path, node: &mut Node) -> Result<()> {
        let (store, stored) = Store::open(dir)?;
        if let Some(stored) = stored {
            self.recover(&stored, node)?;
        }
        self.store = Some(store);
        self.save(node)
    }

    fn recover(&mut self, stored: &Stored, node: &mut Node) -> Result<()> {
        let saved: Saved<Snapshot, Retries> = stored.snapshot(TOOL)?;
        let max_open = node.stream().max_open();
        let restored = Options::from_settings(&saved.options).and_then(|options| {
            Node::restore(&options, saved.max_open, saved.node_id, saved.stream)
        });
        *node = stored.understood(restored)?;
        node.timeline = saved.timeline;
        (self.retries, self.unanswered) = (saved.retries, saved.unanswered);

        let (mut parser, mut unmarked) = (Parser::new(), Replies::new());
        for entry in stored.journal()? {
            let entry = entry?;
            if entry == ANSWERED {
                unmarked.clear();
                continue;
            }
            stored.understood(batch::for_each_message(&entry, &mut parser, |message| {
                let reply = self.answer(message, node, |node| node.handle(message.envelope.body));
                unmarked.extend(
                    Identity::of(message)
                        .map(|it| (it.digest(), String::from_utf8_lossy(&reply.0).into())),
                );
                Ok(())
            }))?;
        }
        node.stream().check_rows()?;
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

    /// As [`Retries::once`], and notes the request for the next commit.
    pub fn once<'a>(
        &mut self,
        message: &Message,
        node: &mut Node,
        handle: impl FnOnce(&mut Node) -> Reply<'a>,
    ) -> Body {
        if let Err(failure) = self.admit(message.envelope.body, node) {
            return Reply::Error(failure).to_body(message.msg_id);
        }
        self.batch.push(message);
        self.answer(message, node, handle)
    }

    /// Opens the state if this is the `init` that `{node}` has been waiting for.
    fn admit(&mut self, request: Request, node: &mut Node) -> Result<(), Failure> {
        let id = match request {
            Request::Init { node_id } if self.is_named_by_init() => {
                node_id.and_then(Raw::text).unwrap_or_default()
            }
            Request::Echo { .. } => return Ok(()),
            _ if self.store.is_some() => return Ok(()),
            _ => {
                let advice = "send init first: --state needs the node's id";
                return Err(Code::TemporarilyUnavailable.because(advice));
            }
        };
        let harmless = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if id.is_empty() || !id.chars().all(harmless) {
            let problem = "goes into --state, so it may have only letters, digits, - and _";
            Err(Failure::bad_member("node_id", problem))
        } else if self.store.is_none() {
            let dir = self.dir.to_string_lossy().replace(PLACEHOLDER, &id);
            let opened = self.open(dir.as_ref(), node);
            opened.map_err(|error| Code::Crash.because(self.failure.insert(error)))
        } else if node.id().and_then(Raw::text) == Some(id) {
            Ok(())
        } else {
            Err(Code::PreconditionFailed.because("this node has its id, and its state, already"))
        }
    }

    /// Gives a reply that was cut off by a kill, or else goes on to the retries and the node.
    fn answer<'a>(
        &mut self,
        message: &Message,
        node: &mut Node,
        handle: impl FnOnce(&mut Node) -> Reply<'a>,
    ) -> Body {
        if let Some(reply) = self.take_unanswered(message) {
            return reply;
        }
        let accepted = node.stream().counters().taken();
        let reply = self.retries.once(message, node, handle);
        // The client has moved on, and a `flush` that it repeats from now on is a new one.
        if node.stream().counters().taken() != accepted {
            self.unanswered.clear();
        }
        reply
    }

    fn take_unanswered(&mut self, message: &Message) -> Option<Body> {
        if self.unanswered.is_empty() || matches!(message.envelope.body, Request::Init { .. }) {
            return None;
        }
        let digest = Identity::of(message)?.digest();
        let missed = self.unanswered.iter().position(|(old, _)| *old == digest)?;
        Some(Embedded(self.unanswered.remove(missed)?.1.into()))
    }

    pub fn batch(&self) -> &Batch {
        &self.batch
    }

    pub fn is_full(&self) -> bool {
        self.batch.is_full() || self.failure.is_some()
    }

    /// Puts the batch on disk.
    pub fn commit(&mut self) -> Result<()> {
        let store = self.store.as_mut().filter(|_| self.batch.changes_state);
        store.map_or(Ok(()), |store| store.append(self.batch.to_line(), true))
    }

    /// The batch's replies are out.
    pub fn mark_answered(&mut self, node: &mut Node) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)?;
        let store = self.store.as_mut().filter(|_| self.batch.changes_state);
        self.batch.clear();
        let Some(store) = store else { return Ok(()) };
        store.append(ANSWERED.into(), false)?;
        if store.wants_snapshot() {
            self.save(node)
        } else {
            Ok(())
        }
    }

    /// Folds the journal into a new snapshot.
    pub fn save(&mut self, node: &mut Node) -> Result<()> {
        let Some(store) = &mut self.store else {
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
