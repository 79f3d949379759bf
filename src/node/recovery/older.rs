//! The messages in the journals of states before version 4.

use std::collections::BTreeMap;

use serde_json::value::{RawValue, to_raw_value};

use crate::json::{self, Raw};
use crate::node::protocol::Json;

/// Of two members with one name, the last counted. Today that is an error, so only it is kept.
pub fn as_it_was_read(message: &RawValue) -> Json {
    let last_members = |object: Raw| -> BTreeMap<String, Json> {
        json::members(object)
            .map(|(name, value)| (name.into(), value.to_json()))
            .collect()
    };
    let write = |members: &_| to_raw_value(members).expect("they are valid JSON");
    let mut members = last_members(Raw::of(message));
    if let Some(body) = members.get_mut("body").filter(|it| Raw::of(it).is_object()) {
        *body = write(&last_members(Raw::of(body)));
    }
    write(&members)
}
