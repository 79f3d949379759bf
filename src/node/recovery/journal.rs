//! The node's journal on disk. The requests that share one sync are one line: a JSON array of them
//! as they were sent. A line with [`ANSWERED`] follows once their replies are out.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::value::RawValue;

use crate::json::{Raw, Scanner, Selector};
use crate::node::protocol::{Code, Failure, Init, Json, Request};
use crate::state::Store;

pub const ANSWERED: &[u8] = b"\"answered\"";
const PLACEHOLDER: &str = "{node}";

/// This is far fewer than the replies that are remembered, so that a whole batch can be retried.
const MOST_REQUESTS: usize = 4096;
const MOST_BYTES: usize = 4 << 20;

pub struct Journal {
    dir: PathBuf,
    /// `None` until `init` has said what `{node}` stands for.
    pub store: Option<Store>,
    /// The requests whose replies are waiting, each on one line.
    batch: Vec<Vec<u8>>,
    batch_bytes: usize,
    batch_changes_state: bool,
}

pub enum Admission {
    Ready,
    /// This is the `init` that `{node}` has been waiting for, and this directory must be opened.
    Open(PathBuf),
}

pub fn is_named_by_init(dir: &Path) -> bool {
    dir.to_str().is_some_and(|dir| dir.contains(PLACEHOLDER))
}

impl Journal {
    pub fn new(dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            store: None,
            batch: Vec::new(),
            batch_bytes: 0,
            batch_changes_state: false,
        }
    }

    /// Whether the state is ready for a request, in a node that has this id so far.
    pub fn admit(
        &self,
        request: &Request,
        own_id: Option<&RawValue>,
    ) -> Result<Admission, Failure> {
        let id = match request {
            Request::Init(Init { node_id }) if is_named_by_init(&self.dir) => {
                Raw::of(node_id).text().unwrap_or_default()
            }
            Request::Echo(_) => return Ok(Admission::Ready),
            _ if self.store.is_some() => return Ok(Admission::Ready),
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
            Ok(Admission::Open(dir.into()))
        } else if own_id.and_then(|own| Raw::of(own).text()) == Some(id) {
            Ok(Admission::Ready)
        } else {
            Err(Code::PreconditionFailed.because("this node has its id, and its state, already"))
        }
    }

    /// Notes a request for the next commit.
    pub fn push(&mut self, request: &Request, text: &RawValue) {
        self.batch.push(text.get().into());
        self.batch_bytes += text.get().len();
        self.batch_changes_state |= !matches!(request, Request::Echo(_) | Request::Status);
    }

    pub fn is_full(&self) -> bool {
        self.batch.len() >= MOST_REQUESTS || self.batch_bytes >= MOST_BYTES
    }

    /// The line for the requests that are waiting.
    pub fn batch(&self) -> Vec<u8> {
        [&b"["[..], &self.batch.join(&b','), b"]"].concat()
    }

    /// Puts the batch on disk.
    pub fn commit(&mut self) -> Result<()> {
        let line = self.batch();
        let store = self.store.as_mut().filter(|_| self.batch_changes_state);
        store.map_or(Ok(()), |store| store.append(line, true))
    }

    /// Notes that the batch's replies are out. Returns whether it is time for a new snapshot.
    pub fn mark_answered(&mut self) -> Result<bool> {
        let store = self.store.as_mut().filter(|_| self.batch_changes_state);
        (self.batch, self.batch_bytes, self.batch_changes_state) = (Vec::new(), 0, false);
        let Some(store) = store else { return Ok(false) };
        store.append(ANSWERED.into(), false)?;
        Ok(store.wants_snapshot())
    }
}

/// The messages of a line of the journal.
pub fn messages(mut line: &[u8]) -> Result<Vec<Json>> {
    let (mut validator, mut messages) = (Scanner::new(Selector::default()), Vec::new());
    while let [b'[' | b',', rest @ ..] = line {
        let valid = validator.on_one_line(rest);
        let message;
        (message, line) = rest.split_at(valid.context("a request is not JSON")?.text.len());
        messages.push(Raw::new(message).to_json());
    }
    Ok(messages)
}
