//! What each request does. Nothing here reads or writes.

use anyhow::{Result, ensure};
use highwater::{Origin, Watermark, WatermarkGenerator, WindowManager};

use super::protocol::{self, Code, Echo, Failure, Init, Json, Judged, Process, Reply, Request};
use super::translate::{Translator, as_members};
use crate::decode::batch::Event;
use crate::expression::InputPart;
use crate::json::Raw;
use crate::plan::Plan;
use crate::plan::options::{Limits, Options};
use crate::plan::settings::Settings;
use crate::stream::{Fate, Refusal, Stream};
use crate::text::counted;
use crate::time::{Delay, Time};

/// A request that fails has changed nothing but the counters.
type Handled = Result<Reply, Failure>;

pub struct Node {
    /// The name that `init` gave.
    pub id: Option<Json>,
    /// The [`WindowManager`], with a count of what became of each event.
    pub stream: Stream,
    /// Turns JSON into times and events, and times and rows into JSON.
    pub translator: Translator,
}

impl Node {
    pub fn new(options: &Options, limits: Limits) -> Result<Self> {
        let plan = Plan::new(options.clone().or_max_delay(Delay::NONE), limits)?;
        refuse_options_of_pipe_tools(&plan)?;

        // The core. With just a `size`, the assigner is a `TumblingWindowAssigner`.
        let assigner = plan.windows.clone();
        let generator = match plan.max_delay() {
            Some(delay) => WatermarkGenerator::new(delay.ticks()),
            None => WatermarkGenerator::unbounded(),
        };
        let manager = WindowManager::keyed(assigner, plan.guarded(generator));

        Ok(Self {
            id: None,
            translator: Translator::new(&plan),
            stream: Stream::around(manager, plan),
        })
    }

    pub fn handle(&mut self, request: Request) -> Reply {
        let handled = match request {
            Request::Watermark(request) => self.watermark(request),
            Request::Process(request) => self.process(request).map_err(|why| self.reject(why)),
            Request::Flush => Ok(self.flush()),
            Request::Status => Ok(self.status()),
            Request::Configure(settings) => self.configure(settings),
            Request::Init(request) => self.init(request),
            Request::Echo(Echo { echo }) => Ok(Reply::EchoOk { echo }),
            Request::Malformed(kind, why) if kind == "process" => Err(self.reject(why)),
            Request::Malformed(_, why) => Err(why),
        };
        handled.unwrap_or_else(Reply::Error)
    }

    /// Raises the watermark to the newest time less the max delay.
    fn watermark(&mut self, request: protocol::Watermark) -> Handled {
        let Time(newest) = self
            .translator
            .time("max_timestamp", &request.max_timestamp)?;
        let earliest = *self.stream.plan().range.start();
        let manager = &mut self.stream.manager;
        if let Some(protocol::Millis(delay)) = request.allowed_lateness_ms {
            if Time(newest - delay.0) < earliest {
                let problem = "puts the watermark before the year 0000";
                return Err(Failure::bad_member("allowed_lateness_ms", problem));
            }
            manager.set_max_delay(delay.ticks());
        }
        let watermark = manager.max_delay().map(|delay| newest - delay as i64);
        manager.advance_watermark(watermark.into());

        Ok(Reply::Watermark {
            watermark: self.translator.show(manager.current_watermark()),
            rows: self.translator.take_rows(&mut self.stream),
        })
    }

    /// Judges an event by the watermark, and adds it to the windows that are still open.
    fn process(&mut self, request: Process) -> Handled {
        let Self {
            stream, translator, ..
        } = self;
        let origin = match &request.watermark {
            Some(given) => Origin::Caller(Watermark::At(translator.time("watermark", given)?.0)),
            None => Origin::Input(0),
        };

        // `Stream::add` is `WindowManager::insert`, after the filters.
        let add = |event: Event| stream.add(event, origin).map_err(refused);
        let verdict = translator.with_event(&request.event, &request.event_time, add)?;

        let watermark = translator.show(stream.manager.watermark_of(&translator.last_key()));
        let [window_start, window_end] = translator.bounds(verdict.window);
        let judged = Judged {
            event_id: Raw::of(&request.event).member("id").map(Raw::to_json),
            handled: match verdict.fate {
                Fate::Accepted => "accepted",
                Fate::Late | Fate::Rejected => "dropped",
                Fate::Filtered => "filtered",
                Fate::Duplicate => "duplicate",
            },
            watermark: request.watermark.is_none().then_some(watermark),
            window_start,
            window_end,
            rows: translator.take_rows(stream),
        };
        Ok(if verdict.is_behind {
            Reply::LateEvent(judged)
        } else {
            Reply::OnTimeEvent(judged)
        })
    }

    fn reject(&mut self, why: Failure) -> Failure {
        self.stream.count(Fate::Rejected);
        why
    }

    fn flush(&mut self) -> Reply {
        self.stream.flush();
        Reply::FlushOk {
            rows: self.translator.take_rows(&mut self.stream),
        }
    }

    fn status(&mut self) -> Reply {
        Reply::StatusOk {
            watermark: self
                .translator
                .show(self.stream.manager.current_watermark()),
            open_windows: self.stream.manager.count_open() as u64,
            counters: *self.stream.counters(),
        }
    }

    /// Starts a new stream, unless these options are in force.
    fn configure(&mut self, mut settings: Settings) -> Handled {
        settings.retain(|name, _| !["type", "msg_id", "in_reply_to"].contains(&name.as_str()));
        let new = Options::from_settings(&settings)
            .and_then(|options| Node::new(&options, self.stream.plan().limits))
            .map_err(|error| Code::MalformedRequest.because(as_members(&format!("{error:#}"))))?;

        let is_new_stream = !self.has_in_force(&new.stream.plan().options);
        if is_new_stream {
            if let open @ 1.. = self.stream.manager.count_open() as u64 {
                let advice = format!("{} still open; send flush first", counted(open, "window"));
                return Err(Code::PreconditionFailed.because(advice));
            }
            self.stream = new.stream;
            self.translator.replace(new.translator);
        }
        Ok(Reply::ConfigureOk { is_new_stream })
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

    fn init(&mut self, Init { node_id }: Init) -> Handled {
        if !Raw::of(&node_id).is_string() {
            return Err(Failure::bad_member("node_id", "must be a string"));
        }
        self.id = Some(node_id);
        Ok(Reply::InitOk)
    }
}

fn refused(refusal: Refusal) -> Failure {
    match refusal {
        Refusal::OutOfRange => Failure::bad_member("event_time", format!("is unusable: {refusal}")),
        Refusal::Full { .. } => Code::TemporarilyUnavailable.because(refusal),
    }
}

fn refuse_options_of_pipe_tools(plan: &Plan) -> Result<()> {
    let rows = &plan.options.rows;
    ensure!(rows.by.is_none() || rows.top.is_some(), "--by needs --top");
    ensure!(
        !plan.fields.uses(InputPart::File) && !plan.fields.uses(InputPart::Line),
        "the events of a node have neither a file() nor a line()"
    );
    plan.check_year()
}
