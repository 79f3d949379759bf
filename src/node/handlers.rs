//! What each request does. Nothing here reads or writes, apart from warnings.

use highwater::{Arrival, Origin, Watermark};

use super::reply::{self, Failure};
use super::request::{Member, Request};
use super::retries::{Identity, Retries};
use crate::io::console::{Console, counted, excerpt};
use crate::io::warnings::Warnings;
use crate::json::{self, Decimal, Raw};
use crate::stream::event::Events;
use crate::stream::options::{Options, Settings};
use crate::stream::plan::Plan;
use crate::stream::{Refusal, Stream};
use crate::time::{Delay, Duration, Reading, Time, TimeReader};

/// A handler writes a body without its closing brace, or fails before it has changed anything.
type Handled = Result<(), Failure>;

pub struct Node {
    /// The JSON string that `init` gave.
    pub id: Option<String>,
    pub stream: Stream,
    pub retries: Retries,
    /// Whether retries are recognised. Without `init` or `--state`, equal requests are likelier to
    /// be someone repeating a line.
    pub expects_retries: bool,
    pub console: Console,
    /// Set until the parser has caught up with a change of options.
    pub plan_is_new: bool,
    times: TimeReader,
    events: Events,
    warnings: Warnings,
}

impl Node {
    pub fn new(plan: Plan, max_open: usize) -> Self {
        Self {
            id: None,
            retries: Retries::default(),
            expects_retries: false,
            console: Console::default(),
            plan_is_new: true,
            times: plan.time_reader(),
            events: Events::default(),
            warnings: Warnings::new(&plan),
            stream: Stream::new(plan, max_open),
        }
    }

    /// Starts a new stream.
    pub fn reset(&mut self, plan: Plan) {
        let (id, console) = (self.id.take(), std::mem::take(&mut self.console));
        let expects_retries = self.expects_retries;
        *self = Self {
            id,
            console,
            expects_retries,
            ..Self::new(plan, self.stream.max_open)
        };
    }

    /// Ends a silent replay. The warnings that it swallowed may be given again.
    pub fn restarted(&mut self) {
        (self.console, self.warnings) = (Console::default(), Warnings::new(&self.stream.plan));
        self.plan_is_new = true;
    }

    /// Writes the reply's body into the empty `body`.
    pub fn answer(&mut self, request: &Request, line: u64, body: &mut Vec<u8>) {
        let kind = request.kind();
        let can_be_retried = matches!(&*kind, b"process" | b"watermark" | b"flush")
            && self.expects_retries
            && self.stream.plan.windows.is_some();
        let identity = can_be_retried.then(|| Identity::of(request)).flatten();
        let accepted = self.stream.counters.accepted;
        if let Some(first_reply) = identity.and_then(|it| self.retries.find(it, accepted)) {
            return body.extend_from_slice(first_reply);
        }

        let handled = match &*kind {
            b"process" => self
                .process(request, line, body)
                .inspect_err(|_| self.stream.counters.count_rejected()),
            b"watermark" => self.watermark(request, body),
            b"flush" => self.flush(request, body),
            b"status" => self.status(request, body),
            b"configure" => self.configure(request, body),
            b"init" => self.init(request, body),
            b"echo" => echo(request, body),
            _ => Err(unknown_type(request)),
        };
        if let Err(failure) = handled {
            *body = failure.body(request);
            return;
        }
        self.write_rows(body);
        body.push(b'}');
        if let Some(identity) = identity {
            self.retries
                .remember(identity, body, (*kind == *b"flush").then_some(accepted));
        }
    }

    fn process(&mut self, request: &Request, line: u64, body: &mut Vec<u8>) -> Handled {
        let json = required(request, Member::Event)?;
        if !json.is_object() {
            return Err(Failure::bad(Member::Event, "must be an object"));
        }
        let reading = self.time(Member::EventTime, required(request, Member::EventTime)?)?;
        let given = match request.get(Member::Watermark) {
            Some(value) => Some(Watermark::At(self.time(Member::Watermark, value)?.time.0)),
            None => None,
        };
        request.extract_event(reading, &mut self.events);
        let (event, stream) = (self.events.get(0), &mut self.stream);

        let (watermark, arrival, window) = if stream.plan.windows.is_some() {
            let placed = stream.add(&event, given.map_or(Origin::Input(0), Origin::Caller))?;
            (placed.watermark, placed.arrival, Some(placed.window))
        } else {
            let watermark = given.map_or_else(|| stream.observe(&event, 0), Ok)?;
            let arrival = stream.count_without_window(&event, watermark);
            (watermark, arrival, None)
        };
        if arrival == Arrival::OnTime && self.warnings.concern(&event) {
            let place = format_args!("stdin:{line}");
            self.warnings
                .check(&self.console, &stream.plan, &event, json.bytes, place);
        }

        let kind = if watermark.is_ahead_of(event.time.0) {
            "late_event"
        } else {
            "on_time_event"
        };
        reply::begin(body, request, kind);
        reply::member(body, "event_id", request.event_id());
        body.extend_from_slice(match arrival {
            Arrival::OnTime => b",\"handled\":\"accepted\"",
            Arrival::Late => b",\"handled\":\"dropped\"",
        });
        if given.is_none() {
            self.write_watermark(body, self.stream.watermark_of_last_key());
        }
        if let Some(window) = window {
            body.push(b',');
            self.stream.rows.write_bounds(body, window);
        }
        Ok(())
    }

    fn watermark(&mut self, request: &Request, body: &mut Vec<u8>) -> Handled {
        let newest = required(request, Member::MaxTimestamp)?;
        let newest = self.time(Member::MaxTimestamp, newest)?.time;
        if let Some(lateness) = request.get(Member::AllowedLatenessMs) {
            let lateness = milliseconds(lateness)?;
            if Time(newest.0 - lateness.0) < *self.stream.plan.range.start() {
                let problem = "puts the watermark before the year 0000";
                return Err(Failure::bad(Member::AllowedLatenessMs, problem));
            }
            self.stream.manager.set_max_delay(lateness.ticks());
        }
        let manager = &mut self.stream.manager;
        let difference = manager
            .max_delay()
            .and_then(|delay| newest.0.checked_sub_unsigned(delay));
        manager.advance_watermark(difference.into());
        reply::begin(body, request, "watermark");
        self.write_watermark(body, self.stream.manager.current_watermark());
        Ok(())
    }

    fn flush(&mut self, request: &Request, body: &mut Vec<u8>) -> Handled {
        self.stream.manager.flush();
        reply::begin(body, request, "flush_ok");
        Ok(())
    }

    fn status(&mut self, request: &Request, body: &mut Vec<u8>) -> Handled {
        reply::begin(body, request, "status_ok");
        self.write_watermark(body, self.stream.manager.current_watermark());
        let (open, counters) = (
            self.stream.manager.count_open(),
            self.stream.counters.to_json(),
        );
        let counters = counters.trim_matches(['{', '}']);
        body.extend(format!(",\"open_windows\":{open},{counters}").bytes());
        Ok(())
    }

    fn configure(&mut self, request: &Request, body: &mut Vec<u8>) -> Handled {
        let mut settings = Settings::new();
        for (name, value) in json::members(request.body().unwrap_or(Raw::NULL)) {
            if name != Member::Type.name() && name != Member::MsgId.name() {
                let unusable =
                    |_| Failure::malformed(format_args!("`{name}` has an unusable value"));
                let value = serde_json::from_slice(value.bytes).map_err(unusable)?;
                settings.insert(name, value);
            }
        }
        let plan = Options::from_settings(&settings).and_then(super::plan);
        let plan = plan.map_err(|error| Failure::malformed(as_members(&format!("{error:#}"))))?;
        if !self.has_in_force(&plan.options) {
            let open = self.stream.manager.count_open() as u64;
            if open > 0 {
                let open = counted(open, "window");
                return Err(Failure::precondition(format_args!(
                    "{open} still open; send flush first"
                )));
            }
            self.report_missing_fields();
            self.reset(plan);
        }
        reply::begin(body, request, "configure_ok");
        Ok(())
    }

    /// The max delay may be the configured one, or the one that a `watermark` request has set.
    fn has_in_force(&self, options: &Options) -> bool {
        let configured = &self.stream.plan.options;
        let mut current = configured.clone();
        if let Some(delay) = self.stream.manager.max_delay() {
            current.time.max_delay = Some(Delay::Of(Duration(delay as i64)));
        }
        [configured, &current]
            .map(Options::to_settings)
            .contains(&options.to_settings())
    }

    fn init(&mut self, request: &Request, body: &mut Vec<u8>) -> Handled {
        let id = required(request, Member::NodeId)?;
        if !id.is_string() {
            return Err(Failure::bad(Member::NodeId, "must be a string"));
        }
        self.id = Some(String::from_utf8_lossy(id.bytes).into());
        self.expects_retries = true;
        reply::begin(body, request, "init_ok");
        Ok(())
    }

    #[inline]
    fn time(&mut self, member: Member, value: Raw) -> Result<Reading, Failure> {
        let mut reading = self.times.read(value);
        // Whatever pattern events have, a caller may hand back a watermark as we wrote it.
        if reading.is_err() && !matches!(member, Member::EventTime) {
            reading = TimeReader::new(None, self.stream.plan.zone)
                .read(value)
                .or(reading);
        }
        reading.map_err(|why| Failure::bad(member, format_args!("{} {why}", excerpt(value.bytes))))
    }

    /// A watermark before the year 0000 is, like −∞, behind every event that we take.
    fn write_watermark(&self, body: &mut Vec<u8>, watermark: Watermark) {
        reply::name(body, "watermark");
        match watermark
            .time()
            .map(Time)
            .filter(|time| self.stream.plan.range.contains(time))
        {
            Some(time) => self.stream.plan.zone.write(body, time),
            None => body.extend_from_slice(b"null"),
        }
    }

    fn write_rows(&mut self, body: &mut Vec<u8>) {
        let start = body.len();
        while let Some(mut row) = self.stream.next_row() {
            body.extend_from_slice(if body.len() == start {
                b",\"rows\":["
            } else {
                b","
            });
            self.stream.rows.write(body, &mut row);
        }
        if body.len() > start {
            body.push(b']');
            self.warnings.check_rows(&self.console, &self.stream.rows);
            if self.warnings.has_full_sample() {
                self.report_missing_fields();
            }
        }
    }

    pub fn report_missing_fields(&mut self) {
        self.warnings
            .report_missing_fields(&self.console, &self.stream.plan);
    }
}

fn echo(request: &Request, body: &mut Vec<u8>) -> Handled {
    let echo = request
        .raw(Member::Echo)
        .ok_or_else(|| Failure::bad(Member::Echo, "is missing"))?;
    reply::begin(body, request, "echo_ok");
    reply::member(body, "echo", echo);
    Ok(())
}

fn unknown_type(request: &Request) -> Failure {
    match request.get(Member::Type) {
        _ if request.body().is_none() => Failure::malformed("`body` is missing, or not an object"),
        Some(kind) if kind.is_string() => Failure::unknown_type(format_args!(
            "unknown type {}; there are init, echo, watermark, process, configure, flush and status",
            excerpt(kind.bytes)
        )),
        _ => Failure::bad(
            Member::Type,
            "is missing, or not a string; plain events are for `highwater window`",
        ),
    }
}

#[inline]
fn required<'a>(request: &Request<'a>, member: Member) -> Result<Raw<'a>, Failure> {
    request
        .get(member)
        .ok_or_else(|| Failure::bad(member, "is missing"))
}

fn milliseconds(value: Raw) -> Result<Duration, Failure> {
    let micros = Decimal::parse(&value.unquoted()).and_then(|number| number.floor_scaled(3));
    let length = micros
        .map(Duration)
        .filter(|length| (Duration(0)..=Duration::MAX).contains(length));
    let problem = "must be a number of milliseconds, from 0 to 10,000 years";
    length.ok_or_else(|| Failure::bad(Member::AllowedLatenessMs, problem))
}

/// Turns the flags in a message into the names that `configure` has for them.
fn as_members(message: &str) -> String {
    let word = |word: &str| match word.strip_prefix("--") {
        Some(flag) => flag.replace('-', "_"),
        None => word.into(),
    };
    message.split(' ').map(word).collect::<Vec<_>>().join(" ")
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::OutOfRange => {
                Failure::bad(Member::EventTime, format_args!("is unusable: {refusal}"))
            }
            Refusal::Full { .. } => Failure::unavailable(refusal),
        }
    }
}
