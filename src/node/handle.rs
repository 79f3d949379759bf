//! What each request does. Nothing here reads or writes.

use std::mem::{replace, take};

use anyhow::{Result, ensure};
use highwater::{Origin, Watermark};
use serde::Serialize;

use super::members::{as_members, bad_time, milliseconds, required, unknown};
use super::protocol::{self, Code, Echo, Failure, Init, Json, Judged, Process, Reply, Request};
use crate::decode::dialect::Dialect;
use crate::decode::events::Events;
use crate::decode::extract::Extractor;
use crate::decode::json::Objects;
use crate::diagnostics::slips::{Slips, bad_value};
use crate::expression::InputPart;
use crate::json::{self, Raw};
use crate::plan::Plan;
use crate::plan::options::{Limits, Options};
use crate::plan::settings::Settings;
use crate::render::Jsonl;
use crate::stream::{Fate, Snapshot, Stream, Verdict};
use crate::text::counted;
use crate::time::{Delay, Reading, Time, TimeReader, TimeText, Timeline};

/// A request that fails has changed nothing but the counters.
type Handled<'a> = Result<Reply<'a>, Failure>;

/// Something to say on standard error.
#[derive(Debug, PartialEq)]
pub enum Notice {
    AboutRequest(String),
    AboutStream(String),
}

pub struct Node {
    /// The JSON string that `init` gave.
    id: Option<String>,
    stream: Stream,
    times: TimeReader,
    pub timeline: Timeline,
    objects: Objects,
    extractor: Extractor,
    events: Events,
    renderer: Jsonl,

    slips: Slips,
    told_of_a_value: bool,
    told_of_lateness: bool,
    notices: Vec<Notice>,
}

impl Node {
    pub fn handle<'a>(&mut self, request: Request<'a>) -> Reply<'a> {
        let handled = match request {
            Request::Watermark(request) => self.watermark(request),
            Request::Process(request) => self.process(request).inspect_err(|_| {
                self.stream.count(Fate::Rejected);
            }),
            Request::Flush => Ok(self.flush()),
            Request::Status => Ok(self.status()),
            Request::Configure(body) => self.configure(body),
            Request::Init(request) => self.init(request),
            Request::Echo(Echo { echo }) => {
                required("echo", echo).map(|echo| Reply::EchoOk { echo })
            }
            Request::Unknown(kind) => Err(unknown(kind)),
            Request::Missing => Err(Failure::bad_member("body", "is missing, or not an object")),
        };
        handled.unwrap_or_else(Reply::Error)
    }

    fn watermark(&mut self, request: protocol::Watermark) -> Handled<'static> {
        let newest = required("max_timestamp", request.max_timestamp)?;
        let newest = self.caller_time("max_timestamp", newest)?;
        if let Some(lateness) = request.allowed_lateness_ms.map(milliseconds).transpose()? {
            if Time(newest.0 - lateness.0) < *self.stream.plan().range.start() {
                let problem = "puts the watermark before the year 0000";
                return Err(Failure::bad_member("allowed_lateness_ms", problem));
            }
            self.stream.set_max_delay(lateness);
        }
        let watermark = self.stream.max_delay().map(|delay| newest.0 - delay.0);
        self.stream.advance_watermark(watermark.into());
        Ok(Reply::Watermark {
            watermark: self.show(self.stream.watermark()),
            rows: self.take_rows(),
        })
    }

    fn process<'a>(&mut self, request: Process<'a>) -> Handled<'a> {
        let event = required("event", request.event)?;
        if !event.is_object() {
            return Err(Failure::bad_member("event", "must be an object"));
        }
        let time = required("event_time", request.event_time)?;
        let time = self
            .times
            .read(time)
            .map_err(|why| bad_time("event_time", time, why))?;
        let origin = match request.watermark {
            Some(given) => Origin::Caller(Watermark::At(self.caller_time("watermark", given)?.0)),
            None => Origin::Input(0),
        };

        let verdict = self.add(event, time, origin)?;

        if request.allowed_lateness_ms.is_some() && !replace(&mut self.told_of_lateness, true) {
            self.notices
                .push(Notice::AboutRequest(LATENESS_IS_IGNORED.into()));
        }
        let plan = self.stream.plan();
        let bound = |time| (!plan.windows.is_global()).then(|| plan.zone.format(Time(time)));
        let judged = Judged {
            event_id: json::members(event)
                .filter(|(name, _)| name == "id")
                .last()
                .map(|(_, id)| id),
            handled: match verdict.fate {
                Fate::Accepted => "accepted",
                Fate::Late | Fate::Rejected => "dropped",
                Fate::Filtered => "filtered",
                Fate::Duplicate => "duplicate",
            },
            watermark: request
                .watermark
                .is_none()
                .then(|| self.show(self.stream.watermark_of_last_key())),
            window_start: bound(verdict.window.start),
            window_end: bound(verdict.window.end),
            rows: self.take_rows(),
        };
        Ok(if verdict.is_behind {
            Reply::LateEvent(judged)
        } else {
            Reply::OnTimeEvent(judged)
        })
    }

    fn flush(&mut self) -> Reply<'static> {
        self.stream.flush();
        Reply::FlushOk {
            rows: self.take_rows(),
        }
    }

    fn status(&mut self) -> Reply<'static> {
        Reply::StatusOk {
            watermark: self.show(self.stream.watermark()),
            open_windows: self.stream.open_windows(),
            counters: *self.stream.counters(),
        }
    }

    fn configure(&mut self, body: Raw) -> Handled<'static> {
        let mut settings = Settings::new();
        let is_option = |name: &str| !["type", "msg_id", "in_reply_to"].contains(&name);
        for (name, value) in json::members(body).filter(|(name, _)| is_option(name)) {
            let unusable = |_| Failure::bad_member(&name, "has an unusable value");
            let value = serde_json::from_slice(value.bytes).map_err(unusable)?;
            settings.insert(name.into(), value);
        }
        let mut new = Options::from_settings(&settings)
            .and_then(|options| Node::new(&options, self.limits()))
            .map_err(|error| Code::MalformedRequest.because(as_members(&format!("{error:#}"))))?;

        let is_new_stream = !self.has_in_force(&new.stream.plan().options);
        if is_new_stream {
            if let open @ 1.. = self.stream.open_windows() {
                let advice = format!("{} still open; send flush first", counted(open, "window"));
                return Err(Code::PreconditionFailed.because(advice));
            }
            self.notice_missing_fields();
            (new.id, new.notices) = (self.id.take(), self.take_notices());
            new.told_of_lateness = self.told_of_lateness;
            *self = new;
        }
        Ok(Reply::ConfigureOk { is_new_stream })
    }

    fn init(&mut self, request: Init) -> Handled<'static> {
        let id = required("node_id", request.node_id)?;
        if !id.is_string() {
            return Err(Failure::bad_member("node_id", "must be a string"));
        }
        self.id = Some(String::from_utf8_lossy(id.bytes).into());
        Ok(Reply::InitOk)
    }
}

/// The steps of the handlers.
impl Node {
    /// Hands an event to the core, with the key and the values that the options ask for.
    fn add(&mut self, json: Raw, time: Reading, origin: Origin) -> Result<Verdict, Failure> {
        let fields = self
            .objects
            .whole(json.bytes)
            .expect("the inbox has checked it");
        self.events.clear();
        let unreadable = self
            .extractor
            .extract(fields, time, json.bytes, &mut self.events);
        // The timeline moves on only if the event is taken.
        let mut timeline = self.timeline;
        let event = self
            .events
            .get(0, &mut timeline, self.stream.plan().input_zone);
        let verdict = self.stream.add(&event, origin)?;
        self.timeline = timeline;

        self.slips.note(&event, || json.bytes.into());
        let junk = || bad_value(&event, self.stream.plan());
        if verdict.fate != Fate::Late
            && !self.told_of_a_value
            && let Some(what) = unreadable.map(|it| it.message).or_else(junk)
        {
            self.told_of_a_value = true;
            let cause = what.split("; ").next().unwrap_or_default();
            self.notices.push(Notice::AboutRequest(format!(
                "{cause}; such values are passed over"
            )));
        }
        Ok(verdict)
    }

    /// Reads a time in a request. Our own RFC 3339 is accepted whatever `--time-format` says, so
    /// that a caller can hand back a watermark as we wrote it.
    fn caller_time(&mut self, name: &str, value: Raw) -> Result<Time, Failure> {
        let plan = self.stream.plan();
        let as_we_write = |why| TimeReader::new(None, plan.zone).read(value).or(Err(why));
        let reading = self.times.read(value).or_else(as_we_write);
        let reading = reading.map_err(|why| bad_time(name, value, why))?;
        // A copy of the timeline is used, because only events may change how later times are read.
        Ok({ self.timeline }.settle(reading, plan.input_zone))
    }

    /// A watermark before the year 0000 is, like −∞, behind every event that we take.
    fn show(&self, watermark: Watermark) -> Option<TimeText> {
        let (plan, time) = (self.stream.plan(), Time(watermark.time()?));
        plan.range.contains(&time).then(|| plan.zone.format(time))
    }

    /// The windows that have been closed or updated, as `--format jsonl` writes them.
    fn take_rows(&mut self) -> Vec<Json> {
        let mut rows = Vec::new();
        while let Some(row) = self.stream.next_row() {
            let mut text = Vec::new();
            self.renderer.object(&row, &mut text);
            rows.push(serde_json::from_slice(&text).expect("a row is valid JSON"));
        }
        let remarks = self.stream.remarks();
        let unreadable = remarks
            .unreadable
            .take()
            .filter(|_| !replace(&mut self.told_of_a_value, true));
        let notices = unreadable
            .map(|it| it.message)
            .into_iter()
            .chain(remarks.take_notices());
        self.notices.extend(notices.map(Notice::AboutStream));
        if !rows.is_empty() && self.slips.has_full_sample() {
            self.notice_missing_fields();
        }
        rows
    }

    fn notice_missing_fields(&mut self) {
        let notices = self.slips_so_far();
        self.notices
            .extend(notices.into_iter().map(Notice::AboutStream));
    }

    fn slips_so_far(&mut self) -> Vec<String> {
        let missing = self.slips.missing_fields(self.stream.plan());
        missing.into_iter().map(|it| it.message).collect()
    }

    /// The max delay may be the configured one, or the one that a `watermark` request has set.
    fn has_in_force(&self, options: &Options) -> bool {
        let configured = &self.stream.plan().options;
        let mut current = configured.clone();
        current.time.max_delay = Some(self.stream.max_delay().map_or(Delay::UntilFlush, Delay::Of));
        [configured, &current]
            .map(Options::to_settings)
            .contains(&options.to_settings())
    }
}

/// Starting, saving and ending.
impl Node {
    pub fn new(options: &Options, limits: Limits) -> Result<Self> {
        ensure!(
            options.rows.by.is_none() || options.rows.top.is_some(),
            "--by needs --top"
        );
        let mut plan = Plan::new(options.clone().or_max_delay(Delay::NONE))?;
        plan.most_text = limits.max_line;
        ensure!(
            !plan.fields.uses(InputPart::File) && !plan.fields.uses(InputPart::Line),
            "the events of a node have neither a file() nor a line()"
        );
        plan.check_year()?;
        Ok(Self {
            id: None,
            times: plan.time_reader().taking_any_epoch(),
            timeline: Timeline::default(),
            objects: Objects::new(plan.fields.iter().map(String::as_str)),
            extractor: Extractor::new(&plan, "", plan.conventions(), &Dialect::json(None)),
            events: Events::default(),
            renderer: Jsonl::new(&plan),
            slips: Slips::new(&plan),
            told_of_a_value: false,
            told_of_lateness: false,
            notices: Vec::new(),
            stream: Stream::new(plan, limits.max_open),
        })
    }

    pub fn restore(
        options: &Options,
        limits: Limits,
        id: Option<String>,
        snapshot: Snapshot,
    ) -> Result<Self> {
        let is_json = |id: &String| json::is_value(&id.replace('\n', " "));
        ensure!(id.iter().all(is_json), "the node's id is not JSON");
        let mut node = Self {
            id,
            ..Self::new(options, limits)?
        };
        node.stream.restore(snapshot)?;
        Ok(node)
    }

    /// Ends the replay of a journal. The notices of the replayed requests are dropped, and new
    /// requests may cause them again.
    pub fn end_replay(&mut self, max_open: usize) {
        self.stream.set_max_open(max_open);
        self.slips = Slips::new(self.stream.plan());
        (self.told_of_a_value, self.told_of_lateness) = (false, false);
        self.notices.clear();
    }

    pub fn snapshot(&mut self) -> impl Serialize {
        self.stream.snapshot()
    }

    pub fn id(&self) -> Option<Raw<'_>> {
        self.id.as_ref().map(|id| Raw::new(id.as_bytes()))
    }

    pub fn limits(&self) -> Limits {
        Limits {
            max_line: self.stream.plan().most_text,
            max_open: self.stream.max_open(),
        }
    }

    pub fn stream(&self) -> &Stream {
        &self.stream
    }

    pub fn take_notices(&mut self) -> Vec<Notice> {
        take(&mut self.notices)
    }

    /// The notices to print when the input has ended.
    pub fn end_of_input(mut self, is_saved: bool) -> Vec<String> {
        let mut notices = self.slips_so_far();
        notices.extend(self.slips.field_taken_for_text(self.stream.plan()));
        if let open @ 1.. = self.stream.open_windows() {
            notices.push(format!(
                r#"the input ended with {} still open and {}; send {{"type":"flush","msg_id":1}} to get the rows"#,
                counted(open, "window"),
                if is_saved { "saved" } else { "not written" }
            ));
        }
        notices
    }
}

const LATENESS_IS_IGNORED: &str = "`allowed_lateness_ms` is ignored in a process request; send it \
    in a watermark request, or give --max-delay";
