//! The binary's modules, compiled once more as a library, and what each fuzz target checks of them.

#[path = "../../../src"]
#[allow(dead_code, unused_imports, reason = "the targets use only a part")]
mod binary {
    pub mod aggregate;
    pub mod clock;
    pub mod decode;
    pub mod diagnostics;
    pub mod expression;
    pub mod io;
    pub mod json;
    pub mod node;
    pub mod pipe;
    pub mod plan;
    pub mod pool;
    pub mod render;
    pub mod run;
    pub mod source;
    pub mod state;
    pub mod stream;
    pub mod text;
    pub mod time;
    pub mod value;
    pub mod write;
}

mod job;
pub mod mutate;
pub mod targets;

use binary::*;
