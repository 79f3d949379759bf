//! Values as the engine compares them and computes with them.

pub mod key;
pub mod number;
pub mod record;
pub mod seconds;

#[cfg(test)]
mod tests;
