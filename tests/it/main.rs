//! The integration tests: one binary, with a folder for each part that is tested.

mod docs;

/// What any run of the binary keeps to: counters, messages, limits, signals and exit codes.
mod command {
    mod accounting;
    mod conventions;
    mod large_jobs;
    mod limits;
    mod messages;
    mod signals;
    mod threads;
}

/// `--follow`.
mod follow {
    mod inputs_and_outputs;
    mod nginx;
    mod odd_rotations;
    mod odd_texts;
    mod patterns;
    mod rotation;
    mod unfinished_events;
}

/// No tests: ways to run the binary, seeded inputs, and the naive model.
mod helpers {
    pub mod binary;
    pub mod compression;
    pub mod follower;
    pub mod input_formats;
    pub mod naive_model;
    pub mod node_client;
    pub mod pipe_tools;
    pub mod scratch;
    pub mod terminal;
    pub mod workload;
}

/// How files and pipes are read, in each format.
mod inputs {
    mod compressed;
    mod computed_times;
    mod dialects;
    mod every_format;
    mod framing;
    mod layouts;
    mod lookups;
    mod odd_values;
    mod several_and_live;
    mod tables_and_logs;
}

/// The library, without the binary.
mod library {
    mod against_model;
    mod examples;
    mod snapshots;
}

/// The node.
mod node {
    mod odd_input;
    mod protocol;
    mod retries;
    mod streams;
}

/// Inputs whose answers are on file.
mod recorded {
    mod cases;
    mod jobs;
    mod public_data;
}

/// What rows hold, which of them are written, and how.
mod rows {
    mod against_model;
    mod aggregates;
    mod choosing;
    mod csv_and_chart;
    mod earlier_rows;
    mod exact;
    mod expressions;
    mod totals_and_steps;
}

/// No file is destroyed or exposed, and no line counts twice.
mod safety {
    mod counted_once;
    mod outputs;
}

/// `--state`, and the files that it keeps.
mod state {
    mod faults;
    mod impossible_contents;
    mod logrotate;
    mod node;
    mod stored_formats;
    mod window;
}

/// Times, durations, calendars and zones.
mod time {
    mod formats_and_calendar;
    mod now;
    mod whole_or_not_at_all;
    mod zones;
}

/// `advise`, `describe`, `merge` and `sort`.
mod tools {
    mod advise;
    mod describe;
    mod merge;
    mod sort;
}
