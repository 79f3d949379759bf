//! The integration tests: one binary, a module per topic.

mod accounting;
mod advise;
mod aggregates;
mod cases;
mod framing;
mod inputs;
mod library;
mod limits;
mod manners;
mod model;
mod pipe;
mod real_data;
mod sort;
mod support;
mod threads;
mod times;
