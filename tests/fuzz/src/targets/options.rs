//! Durations, expressions, `--agg` lists and the other options, a word on each line. What is
//! accepted must run, and must mean the same once it has been stored.

use std::fmt::{Debug, Display};
use std::str::FromStr;

use crate::job;
use crate::plan::options::Options;
use crate::stream::Stream;
use crate::time::{Delay, Duration, Offset, Size};

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for word in text.lines() {
        reads_back::<Duration>(word);
        reads_back::<Delay>(word);
        reads_back::<Size>(word);
        reads_back::<Offset>(word);
    }
    let Some(Ok(plan)) = job::parse(text.lines()).map(job::plan) else {
        return;
    };
    let settings = plan.options.to_settings();
    let stored = job::plan(Options::from_settings(&settings).unwrap()).unwrap();
    assert_eq!(stored.options.to_settings(), settings);
    if !job::is_slow(&plan) {
        job::go_on(Stream::new(plan));
    }
}

fn reads_back<T: FromStr + Display + Debug + PartialEq>(word: &str) {
    if let Ok(value) = word.parse::<T>() {
        assert_eq!(value.to_string().parse().ok(), Some(value));
    }
}
