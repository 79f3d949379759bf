//! The same seeded events, written in each format that is read.

use chrono::DateTime;
use fastrand::Rng;
use serde_json::json;

/// A job that shows any change to an event's time, key or value, or to their order.
pub const JOB: &str = "--size 10s --max-delay 2s --key user --agg count,sum:bytes,sequence:status";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Json,
    Table(char),
    Logfmt,
    Access,
    Text,
}

pub const FORMATS: [Format; 8] = [
    Format::Json,
    Format::Table(','),
    Format::Table(';'),
    Format::Table('\t'),
    Format::Table('|'),
    Format::Logfmt,
    Format::Access,
    Format::Text,
];

pub struct Event {
    pub second: i64,
    pub user: &'static str,
    pub status: u16,
    pub bytes: Option<u32>,
    /// What each format has to quote or escape.
    pub agent: String,
}

/// Mostly in order, with some that are late for [`JOB`].
pub fn events(rng: &mut Rng, count: usize) -> Vec<Event> {
    let agents = [
        "curl/8.5",
        "a, b; c|d\te",
        "say \"hi\" \\ k=v",
        "two\nlines",
        // The second line of this cell would be a good row by itself.
        "\n2024-01-15T10:00:00Z,ann,200,1,x\n2024-01-15T10:00:00Z;ann;200;1;x\n",
    ];
    let event = |index: usize| Event {
        second: 1_705_312_800 + index as i64 / 3 - if rng.u8(..20) == 0 { 30 } else { 0 },
        user: ["ann", "zoë", "007"][rng.usize(..3)],
        status: rng.u16(100..600),
        bytes: (rng.u8(..10) > 0).then(|| rng.u32(..100_000)),
        agent: agents[rng.usize(..agents.len())].into(),
    };
    (0..count).map(event).collect()
}

impl Format {
    /// What a job needs to find the fields.
    pub fn options(self) -> &'static str {
        match self {
            Format::Text => r"--pattern 'by (?<user>\S+) got (?<status>\d+) of (?<bytes>\d*)'",
            _ => "",
        }
    }

    pub fn header(self) -> String {
        match self {
            Format::Table(separator) => {
                "time,user,status,bytes,agent\n".replace(',', &separator.to_string())
            }
            _ => String::new(),
        }
    }

    pub fn line(self, event: &Event) -> String {
        let Event { user, status, .. } = event;
        let instant = DateTime::from_timestamp(event.second, 0).unwrap();
        let time = instant.format("%FT%TZ").to_string();
        let bytes = event.bytes.map_or(String::new(), |it| it.to_string());
        let agent = json!(event.agent);
        let line = match self {
            Format::Json => {
                json!({"time": time, "user": user, "status": status, "bytes": event.bytes, "agent": agent})
                    .to_string()
            }
            Format::Table(separator) => {
                let agent = format!("\"{}\"", event.agent.replace('"', "\"\""));
                [&time, *user, &status.to_string(), &bytes, &agent].join(&separator.to_string())
            }
            Format::Logfmt => {
                format!("time={time} user={user} status={status} bytes={bytes} agent={agent}")
            }
            Format::Access => format!(
                "10.0.0.1 - {user} [{}] \"GET / HTTP/1.1\" {status} {} \"-\" {agent}",
                instant.format("%d/%b/%Y:%T %z"),
                if bytes.is_empty() { "-" } else { &bytes }
            ),
            Format::Text => format!("{time} by {user} got {status} of {bytes} with {agent}"),
        };
        line + "\n"
    }

    pub fn lines(self, events: &[Event]) -> String {
        events.iter().map(|event| self.line(event)).collect()
    }

    pub fn file(self, events: &[Event]) -> String {
        self.header() + &self.lines(events)
    }

    /// A file with a line to reject now and then.
    pub fn log(self, rng: &mut Rng, count: usize) -> String {
        let mut log = self.header();
        for events in events(rng, count).chunks(70) {
            log += &(self.lines(events) + "no event\n");
        }
        log
    }
}
