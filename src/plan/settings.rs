//! [`Options`] as JSON, the way `configure`, states and partials have them.

use std::error::Error;

use anyhow::{Context, Result, anyhow, bail};
use clap::{ArgAction, Args, Command, FromArgMatches};
use serde_json::{Map, Value};

use super::lists;
use super::options::Options;

/// A member for each flag, with underscores for its hyphens. Equal options give equal maps.
pub type Settings = Map<String, Value>;

impl Options {
    /// Reads settings with the parser of the command line.
    pub fn from_settings(settings: &Settings) -> Result<Self> {
        let mut command = Self::augment_args(Command::new("").no_binary_name(true));
        let mut flags = Vec::new();
        for (name, value) in settings {
            flags.extend(to_flags(&mut command, name, value).with_context(|| format!("`{name}`"))?);
        }
        Ok(Self::from_arg_matches(
            &command.try_get_matches_from(flags)?,
        )?)
    }

    /// Leaves out whatever has its default value, except the max delay, whose default varies.
    pub fn to_settings(&self) -> Settings {
        let Ok(Value::Object(mut settings)) = serde_json::to_value(self) else {
            unreachable!("options are a struct of texts and switches")
        };
        settings.retain(|name, value| match (name.as_str(), &*value) {
            (_, Value::Null | Value::Bool(false)) => false,
            ("agg", Value::Array(items)) if *items == ["count"] => false,
            (_, Value::Array(items)) => !items.is_empty(),
            ("offset" | "update_for", _) => value != "0s",
            ("slide", _) => self.slide != self.size,
            ("fill", _) => self.rows.fill_for.is_none(),
            ("input_tz", _) => self.time.input_tz != Some(self.time.tz.unwrap_or_default()),
            ("tz", _) => value != "UTC",
            _ => true,
        });
        settings
    }
}

/// One setting as words of a command line. They are tried here, so that an error has its name.
fn to_flags(command: &mut Command, name: &str, value: &Value) -> Result<Vec<String>> {
    let is_option = |arg: &&clap::Arg| !arg.is_hide_set() && arg.get_id() != "help";
    let options = || command.get_arguments().filter(is_option);
    let flag = format!("--{}", name.replace('_', "-"));
    let is_named = |option: &&clap::Arg| {
        option.get_id() == name
            || option
                .get_all_aliases()
                .is_some_and(|it| it.contains(&&flag[2..]))
    };
    let Some(option) = options().find(is_named) else {
        let mut names: Vec<_> = options().map(|option| option.get_id().as_str()).collect();
        let last = names.pop().unwrap_or_default();
        bail!("no such option; there are {} and {last}", names.join(", "));
    };
    let flags = match (option.get_action(), value) {
        (_, Value::Null) | (ArgAction::SetTrue, Value::Bool(false)) => Vec::new(),
        (ArgAction::SetTrue, Value::Bool(true)) => vec![flag],
        (ArgAction::SetTrue, _) => bail!("write true or false"),
        (_, Value::String(text)) => vec![format!("{flag}={text}")],
        (ArgAction::Append, list) => serde_json::from_value::<Vec<String>>(list.clone())
            .context("write a string or a list of them")?
            .iter()
            .map(|text| format!("{flag}={text}"))
            .collect(),
        (_, other) => vec![format!("{flag}={other}")],
    };
    match command.try_get_matches_from_mut(&flags) {
        Ok(_) => Ok(flags),
        Err(error) => Err(anyhow!("{}", error.source().unwrap_or(&error))),
    }
}

/// Migrates the settings that states before version 4 and partials of version 1 have. In those,
/// ` by ` was part of a bare field's name, and so was ` if ` unless a comparison followed.
pub fn quote_fields_with_keywords(settings: &mut Settings) {
    let words = r"(?:[^`=<>~()]|\([^`=<>~()]*\))*";
    let item = format!(r"^((?:[^:=]*=)?\s*\w+\s*:)({words} if {words})( if .*[=<>~].*|$)");
    let item = regex::Regex::new(&item).expect("the pattern is valid");
    let quote_by = |item: &str| {
        let (head, _) = lists::split_condition(item);
        match head
            .split_once(':')
            .filter(|(_, field)| lists::split_by(field).is_some())
        {
            Some((call, field)) if call.ends_with("first") || call.ends_with("last") => {
                format!("{call}:`{field}`{}", &item[head.len()..])
            }
            _ => item.into(),
        }
    };
    let lists = match settings.get_mut("agg") {
        Some(Value::Array(lists)) => lists.iter_mut().collect(),
        other => Vec::from_iter(other),
    };
    for list in lists {
        if let Value::String(list) = list {
            let items = list
                .split(',')
                .map(|it| quote_by(&item.replace(it, "$1`$2`$3")));
            *list = items.collect::<Vec<_>>().join(",");
        }
    }
}

/// Settings as they would be typed, in backquotes for a message.
pub fn as_flags(settings: &Settings) -> String {
    if settings.is_empty() {
        return "(none)".into();
    }
    let flag = |(name, value): (&String, &Value)| {
        let words = value
            .as_array()
            .map_or(std::slice::from_ref(value), Vec::as_slice);
        let word = |value: &Value| match value {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            _ => String::new(),
        };
        let words: Vec<_> = words.iter().map(word).collect();
        format!("--{} {}", name.replace('_', "-"), words.join(","))
            .trim_end()
            .to_owned()
    };
    let flags: Vec<_> = settings.iter().map(flag).collect();
    format!("`{}`", flags.join(" "))
}
