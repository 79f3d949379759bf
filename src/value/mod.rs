//! Values as the engine compares them and computes with them.

pub mod key;
pub mod number;

#[cfg(test)]
mod tests;
