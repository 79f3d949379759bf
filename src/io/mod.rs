//! Bytes in and bytes out, for the node and the pipe tools alike.

pub mod buffer;
pub mod explain;
pub mod frame;
pub mod framer;
pub mod identity;
pub mod output;
pub mod unpack;

#[cfg(test)]
mod tests;
