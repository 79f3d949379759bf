//! Each `check` takes any bytes, and panics only if highwater is at fault.

pub mod decode;
pub mod framers;
pub mod json;
pub mod options;
pub mod partial;
pub mod state;
pub mod tables;
pub mod times;
