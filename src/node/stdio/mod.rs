//! The node's standard input and output, as messages.

mod inbox;
mod outbox;

pub use inbox::Inbox;
pub use outbox::Outbox;
