//! What the node has answered before: recent replies for retries, and with `--state` a journal.
//! Both wrap [`Node::handle`] from outside.

use std::path::Path;

use anyhow::Result;

use super::handle::Node;
use super::journal::Journal;
use super::message::Message;
use super::outbox::Outbox;
use super::protocol::{Body, Code, Envelope, Reply};
use super::retries::Retries;
use crate::plan::options::Options;

pub enum History {
    InMemory(Retries),
    OnDisk(Box<Journal>),
}

impl History {
    /// Brings `node` to where the state left it.
    pub fn open(state: Option<&Path>, given: &Options, node: &mut Node) -> Result<Self> {
        Ok(match state {
            Some(dir) => Self::OnDisk(Journal::new(dir, given, node)?.into()),
            None => Self::InMemory(Retries::default()),
        })
    }

    /// The reply that `handle` gives for a message, or has given for it before.
    pub fn once<'a>(
        &mut self,
        message: &Message,
        node: &mut Node,
        handle: impl FnOnce(&mut Node) -> Reply<'a>,
    ) -> Body {
        match self {
            // Without `init` the sender is probably a person or a script, for whom a repeated line
            // is a new request and not a retry.
            Self::InMemory(_) if node.id().is_none() => handle(node).to_body(message.msg_id),
            Self::InMemory(retries) => retries.once(message, node, handle),
            Self::OnDisk(journal) => journal.once(message, node, handle),
        }
    }

    /// Whether it is time for [`History::release`].
    pub fn is_full(&self) -> bool {
        matches!(self, Self::OnDisk(journal) if journal.is_full())
    }

    /// Lets the replies out, once what they acknowledge is on disk. If it cannot be put there,
    /// their requests get an error instead.
    pub fn release(&mut self, outbox: &mut Outbox, node: &mut Node) -> Result<()> {
        let Self::OnDisk(journal) = self else {
            return outbox.flush();
        };
        if let Err(error) = journal.commit() {
            let crash = Reply::Error(Code::Crash.because(&error));
            outbox.take_back();
            journal.batch().for_each_message(|message| {
                let (Envelope { src, dest, .. }, body) =
                    (message.envelope, &crash.to_body(message.msg_id));
                outbox.send(Envelope {
                    src: node.id().or(dest),
                    dest: src,
                    body,
                });
                Ok(())
            })?;
            outbox.flush().ok();
            return Err(error);
        }
        outbox.flush()?;
        journal.mark_answered(node)
    }

    pub fn save(&mut self, node: &mut Node) -> Result<()> {
        match self {
            Self::InMemory(_) => Ok(()),
            Self::OnDisk(journal) => journal.save(node),
        }
    }
}
