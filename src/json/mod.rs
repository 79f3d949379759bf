//! JSON without a tree: one pass checks a whole object and notes where the wanted members are.
//! Values stay the bytes that they were sent as until something needs them.

mod chunk;
mod decimal;
mod fault;
mod found;
mod names;
mod object;
mod raw;
mod scan;
mod scanner;
mod select;
mod shapes;
mod string_ends;
mod text;

pub use decimal::Decimal;
pub use fault::{Fault, MAX_DEPTH};
pub use found::{Found, Gathered, Span, presence_bit};
pub use object::Object;
pub use raw::Raw;
pub use scan::Failure;
pub use scanner::{Scanner, is_value};
pub use select::{Field, Selector};
pub use text::{
    Tokens, is_canonical, members, write_canonical, write_compact, write_spaced, write_string,
};

#[cfg(test)]
mod tests;
