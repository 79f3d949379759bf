//! `--state` for the node. Requests are journaled in batches, as they were sent, and a restart
//! answers them again in silence on top of the last snapshot.
//!
//! A kill can come after a batch is on disk and before its replies are out. The client then sends
//! it again, and must get the replies that it missed even for requests that are no retries by the
//! usual rule, such as a `status` or one that failed. So the journal marks each batch once it has
//! been answered, and a restart keeps the replies of the unmarked one.

use std::collections::VecDeque;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::handlers::Node;
use super::reply::Failure;
use super::request::{Member, Parser, Request};
use super::retries::{Digest, Identity, Retries};
use crate::state::{Store, Stored};
use crate::stream::Snapshot;
use crate::stream::options::{Options, Settings};

const TOOL: &str = "node";
const PLACEHOLDER: &str = "{node}";
const ANSWERED: &[u8] = b"\"answered\"";
/// Well within the retries that are remembered.
const BATCH_REQUESTS: usize = 4096;
const BATCH_BYTES: usize = 4 << 20;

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
    /// The requests whose replies are waiting, each after a comma.
    batch: Vec<u8>,
    batch_requests: usize,
    batch_changes_state: bool,
    /// Replies that the last process may not have got out.
    unanswered: Replies,
}

impl Journal {
    pub fn new(dir: PathBuf, node: &mut Node) -> Result<Self> {
        let mut journal = Self {
            dir,
            store: None,
            started_with: node.stream.plan.options.to_settings(),
            batch: Vec::new(),
            batch_requests: 0,
            batch_changes_state: false,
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
        node.reset(
            stored.understood(Options::from_settings(&saved.options).and_then(super::plan))?,
        );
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
            let mut rest = entry;
            while let [b'[' | b',', requests @ ..] = rest {
                parser.follow(node);
                let request = stored.understood(
                    parser
                        .on_one_line(requests)
                        .context("a request is not JSON"),
                )?;
                let mut body = Vec::new();
                self.answer_once(node, &request, 0, &mut body);
                let reply = String::from_utf8_lossy(&body).into();
                unmarked.extend(Identity::of(&request).map(|identity| (identity.digest(), reply)));
                rest = &requests[request.bytes().len()..];
            }
        }
        unmarked.append(&mut self.unanswered);
        self.unanswered = unmarked;
        node.stream.set_max_open(max_open);
        node.restarted();

        let given = std::mem::replace(&mut self.started_with, saved.started_with);
        let none = super::plan(Options::default())?.options.to_settings();
        if ![
            &self.started_with,
            &node.stream.plan.options.to_settings(),
            &none,
        ]
        .contains(&&given)
        {
            return Err(stored.other_options(&self.started_with, &given));
        }
        Ok(())
    }

    /// As [`Node::answer`]. An error ends the node, once the reply in `body` is out.
    pub fn answer(
        &mut self,
        node: &mut Node,
        request: &Request,
        line: u64,
        body: &mut Vec<u8>,
    ) -> Result<()> {
        let kind = request.kind();
        let admitted = match &*kind {
            b"init" if self.is_named_by_init() => self.admit_init(node, request),
            b"echo" => Ok(Ok(())),
            _ if self.store.is_some() => Ok(Ok(())),
            _ => Ok(Err(Failure::unavailable(
                "send init first: --state needs the node's id",
            ))),
        };
        match admitted {
            Ok(Ok(())) => self.answer_once(node, request, line, body),
            Ok(Err(failure)) => {
                *body = failure.body(request);
                return Ok(());
            }
            Err(error) => {
                *body = Failure::crash(&error).body(request);
                return Err(error);
            }
        }
        self.batch.push(b',');
        let start = self.batch.len();
        self.batch.extend_from_slice(request.bytes());
        for newline in memchr::memchr_iter(b'\n', request.bytes()) {
            self.batch[start + newline] = b' ';
        }
        self.batch_requests += 1;
        self.batch_changes_state |= !matches!(&*kind, b"echo" | b"status");
        Ok(())
    }

    /// Opens the directory that this `init` names.
    fn admit_init(&mut self, node: &mut Node, request: &Request) -> Result<Result<(), Failure>> {
        let id = request
            .get(Member::NodeId)
            .and_then(|id| id.text())
            .unwrap_or_default();
        let harmless = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        if id.is_empty() || !id.chars().all(harmless) {
            let problem = "goes into --state, so it may have only letters, digits, - and _";
            return Ok(Err(Failure::bad(Member::NodeId, problem)));
        }
        if self.store.is_none() {
            self.open(
                self.dir.to_string_lossy().replace(PLACEHOLDER, &id).into(),
                node,
            )?;
        } else if node
            .id
            .as_ref()
            .and_then(|own| serde_json::from_str(own).ok())
            != Some(id)
        {
            return Ok(Err(Failure::precondition(
                "this node has its id, and its state, already",
            )));
        }
        Ok(Ok(()))
    }

    /// Gives a reply that was cut off by a kill, or else asks the node.
    fn answer_once(&mut self, node: &mut Node, request: &Request, line: u64, body: &mut Vec<u8>) {
        if !self.unanswered.is_empty() && *request.kind() != *b"init" {
            let digest = Identity::of(request).map(Identity::digest);
            if let Some(at) = self
                .unanswered
                .iter()
                .position(|(old, _)| Some(*old) == digest)
            {
                body.extend(self.unanswered[at].1.bytes());
                return drop(self.unanswered.drain(..=at));
            }
            if !matches!(&*request.kind(), b"echo" | b"status") {
                self.unanswered.clear();
            }
        }
        node.answer(request, line, body);
    }

    pub fn has_full_batch(&self) -> bool {
        self.batch_requests >= BATCH_REQUESTS || self.batch.len() >= BATCH_BYTES
    }

    /// Puts the batch on disk.
    pub fn commit(&mut self) -> Result<()> {
        match &mut self.store {
            Some(store) if self.batch_changes_state => {
                store.append([b"[", &self.batch[1..], b"]"].concat(), true)
            }
            _ => Ok(()),
        }
    }

    pub fn each_waiting(&self, node: &Node, mut visit: impl FnMut(&Request)) {
        let (mut parser, mut rest) = (Parser::new(&node.stream.plan), &self.batch[..]);
        while let Some(request) = rest
            .get(1..)
            .and_then(|requests| parser.on_one_line(requests))
        {
            visit(&request);
            rest = &rest[1 + request.bytes().len()..];
        }
    }

    /// The batch's replies are out.
    pub fn mark_answered(&mut self, node: &mut Node) -> Result<()> {
        self.batch.clear();
        self.batch_requests = 0;
        match (
            std::mem::take(&mut self.batch_changes_state),
            &mut self.store,
        ) {
            (true, Some(store)) => {
                store.append(ANSWERED.into(), false)?;
                if store.wants_snapshot() {
                    self.save(node)
                } else {
                    Ok(())
                }
            }
            _ => Ok(()),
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
