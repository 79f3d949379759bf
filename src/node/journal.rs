//! `--state` for the node. Requests are journaled in batches, as they were sent, and a restart
//! answers them again in silence on top of the last snapshot.
//!
//! A kill can come after a batch is on disk and before its replies are out. The client then sends
//! it again, and must get the replies that it missed even for requests that are no retries by the
//! usual rule, such as a `status` or one that failed. So the journal marks each batch once it has
//! been answered, and a restart keeps the replies of the unmarked one.

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::batch::{self, Batch};
use super::handlers::Node;
use super::reply::Failure;
use super::request::{Member, Parser, Request};
use super::retries::{Digest, Identity, Retries};
use crate::json::Raw;
use crate::state::{Store, Stored};
use crate::stream::Snapshot;
use crate::stream::options::{Options, Settings};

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
    pub batch: Batch,
    /// Replies that the last process may not have got out.
    unanswered: Replies,
}

impl Journal {
    pub fn new(dir: PathBuf, has_options: bool, node: &mut Node) -> Result<Self> {
        let mut journal = Self {
            dir,
            store: None,
            started_with: node.stream.plan.options.to_settings(),
            has_options,
            batch: Batch::default(),
            unanswered: Replies::new(),
        };
        node.expects_retries = true;
        if !journal.is_named_by_init() {
            journal.open(journal.dir.clone(), node)?;
        }
        Ok(journal)
    }

    fn is_named_by_init(&self) -> bool {
        self.dir
            .to_str()
            .is_some_and(|dir| dir.contains(PLACEHOLDER))
    }

    fn open(&mut self, dir: PathBuf, node: &mut Node) -> Result<()> {
        let (store, stored) = Store::open(&dir)?;
        if let Some(stored) = stored {
            self.recover(&stored, node)?;
        }
        self.store = Some(store);
        self.save(node)
    }

    fn recover(&mut self, stored: &Stored, node: &mut Node) -> Result<()> {
        let saved: Saved<Snapshot, Retries> = stored.snapshot(TOOL)?;
        let max_open = node.stream.max_open;
        let plan = Options::from_settings(&saved.options).and_then(super::plan);
        node.reset(stored.understood(plan)?);
        stored.understood(node.stream.restore(&saved.stream))?;
        (node.id, node.retries, self.unanswered) = (saved.node_id, saved.retries, saved.unanswered);

        node.stream.set_max_open(saved.max_open);
        node.console.quiet = true;
        let (mut parser, mut unmarked) = (Parser::new(&node.stream.plan), Replies::new());
        for entry in stored.journal() {
            if entry == ANSWERED {
                unmarked.clear();
                continue;
            }
            stored.understood(batch::for_each_request(
                entry,
                &mut parser,
                node,
                |node, request| {
                    let mut body = Vec::new();
                    self.answer_once(node, request, 0, &mut body);
                    let reply = String::from_utf8_lossy(&body).into();
                    unmarked
                        .extend(Identity::of(request).map(|identity| (identity.digest(), reply)));
                },
            ))?;
        }
        unmarked.append(&mut self.unanswered);
        self.unanswered = unmarked;
        node.stream.set_max_open(max_open);
        node.restarted();

        let given = std::mem::replace(&mut self.started_with, saved.started_with);
        let in_force = node.stream.plan.options.to_settings();
        if !self.has_options || given == self.started_with || given == in_force {
            return Ok(());
        }
        Err(stored.other_options(&self.started_with, &given))
    }

    /// As [`Node::answer`]. An error ends the node, once the reply in `body` is out.
    pub fn answer(
        &mut self,
        node: &mut Node,
        request: &Request,
        line: u64,
        body: &mut Vec<u8>,
    ) -> Result<()> {
        match self.dir_named_by(node, request) {
            Ok(None) => {}
            Ok(Some(dir)) => self
                .open(dir, node)
                .inspect_err(|error| *body = Failure::crash(error).body(request))?,
            Err(failure) => {
                *body = failure.body(request);
                return Ok(());
            }
        }
        self.answer_once(node, request, line, body);
        self.batch.push(request);
        Ok(())
    }

    /// The directory to open, if this is the `init` that `{node}` has been waiting for.
    fn dir_named_by(&self, node: &Node, request: &Request) -> Result<Option<PathBuf>, Failure> {
        match &*request.kind() {
            b"init" if self.is_named_by_init() => {}
            kind if kind == b"echo" || self.store.is_some() => return Ok(None),
            _ => {
                return Err(Failure::unavailable(
                    "send init first: --state needs the node's id",
                ));
            }
        }
        let id = request
            .get(Member::NodeId)
            .and_then(Raw::text)
            .unwrap_or_default();
        let harmless = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        let own = node
            .id
            .as_ref()
            .and_then(|own| Raw::new(own.as_bytes()).text());
        if id.is_empty() || !id.chars().all(harmless) {
            let problem = "goes into --state, so it may have only letters, digits, - and _";
            Err(Failure::bad(Member::NodeId, problem))
        } else if self.store.is_none() {
            Ok(Some(
                self.dir.to_string_lossy().replace(PLACEHOLDER, &id).into(),
            ))
        } else if own == Some(id) {
            Ok(None)
        } else {
            Err(Failure::precondition(
                "this node has its id, and its state, already",
            ))
        }
    }

    /// Gives a reply that was cut off by a kill, or else asks the node.
    fn answer_once(&mut self, node: &mut Node, request: &Request, line: u64, body: &mut Vec<u8>) {
        if self.unanswered.is_empty() || *request.kind() == *b"init" {
            return node.answer(request, line, body);
        }
        let digest = Identity::of(request).map(Identity::digest);
        let missed = self
            .unanswered
            .iter()
            .position(|(old, _)| Some(*old) == digest);
        if let Some((_, reply)) = missed.and_then(|at| self.unanswered.remove(at)) {
            return body.extend_from_slice(reply.as_bytes());
        }
        let accepted = node.stream.counters.accepted;
        node.answer(request, line, body);
        // The client has moved on, and a `flush` that it repeats from now on is a new one.
        if node.stream.counters.accepted != accepted {
            self.unanswered.clear();
        }
    }

    /// Puts the batch on disk.
    pub fn commit(&mut self) -> Result<()> {
        let store = self.store.as_mut().filter(|_| self.batch.changes_state);
        store.map_or(Ok(()), |store| store.append(self.batch.to_line(), true))
    }

    /// The batch's replies are out.
    pub fn mark_answered(&mut self, node: &mut Node) -> Result<()> {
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
            options: node.stream.plan.options.to_settings(),
            max_open: node.stream.max_open,
            node_id: node.id.clone(),
            stream: node.stream.snapshot(),
            retries: &node.retries,
            unanswered: self.unanswered.clone(),
        };
        store.save(TOOL, &saved)
    }
}
