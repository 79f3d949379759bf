//! A follower in a scratch directory, and what its tests do to it.

use std::fs;

use crate::helpers::binary::{Live, Run, command, wait_until, words};
use crate::helpers::scratch::Scratch;

impl Scratch {
    /// Starts `highwater ARGS --follow` here.
    pub fn follow(&self, args: &str) -> Live {
        let mut command = command(&words(args));
        command.arg("--follow").current_dir(self);
        Live::of(command)
    }

    pub fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    /// As a shell expands `app.log*`.
    pub fn logs(&self) -> String {
        let names = fs::read_dir(self).unwrap();
        let names = names.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let logs: Vec<_> = names.filter(|name| name.starts_with("app.log")).collect();
        if logs.is_empty() {
            "app.log*".into()
        } else {
            logs.join(" ")
        }
    }

    /// Waits until the state in `state` has counted so many events, and fails if it counts more.
    #[track_caller]
    pub fn wait_for_save(&self, events: usize) {
        let mut read = None;
        wait_until(&format!("{events} events are saved"), || {
            let state = fs::read_to_string(self.path("state/state")).unwrap_or_default();
            let count = state
                .split("\"read\":")
                .nth(1)
                .and_then(|rest| rest.split(',').next());
            read = count.map(|count| count.parse().unwrap());
            read >= Some(events)
        });
        assert_eq!(read, Some(events));
    }
}

impl Live {
    /// Ends it as a service manager would.
    #[track_caller]
    pub fn stop(self) -> Run {
        self.signal("TERM");
        self.finish().exits(143)
    }
}

/// Fails if a run has said anything about rotation that calls for attention.
#[track_caller]
pub fn assert_calm(stderr: &str) {
    for alarm in ["vanished", "truncated", "cannot", "twice", "the same as"] {
        assert!(!stderr.contains(alarm), "{stderr}");
    }
}
