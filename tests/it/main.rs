//! The integration tests: one binary, a module per topic.

mod library;
mod model;
mod support;
