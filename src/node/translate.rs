//! Between the JSON of messages and the times, events and rows of a stream, as its options say.

use std::mem::{replace, take};

use highwater::{Watermark, Window};
use serde_json::value::RawValue;

use super::protocol::{Failure, Json};
use crate::decode::batch::{Batch, Event};
use crate::decode::dialect::Dialect;
use crate::decode::extract::Extractor;
use crate::decode::json::Objects;
use crate::diagnostics::slips::{Slips, bad_value};
use crate::json::Raw;
use crate::plan::Plan;
use crate::render::Jsonl;
use crate::stream::{Fate, Stream, Verdict};
use crate::text::excerpt;
use crate::time::{Time, TimeReader, TimeText, Timeline};
use crate::value::key::Key;

/// Something to say on standard error.
#[derive(Debug, PartialEq)]
pub enum Notice {
    AboutRequest(String),
    AboutStream(String),
}

pub struct Translator {
    plan: Plan,
    times: TimeReader,
    pub timeline: Timeline,
    objects: Objects,
    extractor: Extractor,
    /// The last event.
    batch: Batch,
    renderer: Jsonl,
    slips: Slips,
    told_of_a_value: bool,
    notices: Vec<Notice>,
}

impl Translator {
    pub fn new(plan: &Plan) -> Self {
        Self {
            plan: plan.clone(),
            times: plan.time_reader().taking_any_epoch(),
            timeline: Timeline::default(),
            objects: Objects::new(plan.fields.iter().map(String::as_str)),
            extractor: Extractor::new(plan, "", plan.conventions(), &Dialect::json(None)),
            batch: Batch::default(),
            renderer: Jsonl::new(plan),
            slips: Slips::new(plan),
            told_of_a_value: false,
            notices: Vec::new(),
        }
    }

    /// Gives way to that of a new stream, and keeps what there is to say about the old one.
    pub fn replace(&mut self, new: Self) {
        self.notice_missing_fields();
        self.notices = replace(self, new).notices;
    }

    /// Reads the member `name` of a request. Our own RFC 3339 is accepted whatever `--time-format`
    /// says, so that a caller can hand back a watermark as we wrote it.
    pub fn time(&mut self, name: &str, value: &RawValue) -> Result<Time, Failure> {
        let value = Raw::of(value);
        let as_we_write = |why| {
            TimeReader::new(None, self.plan.zone)
                .read(value)
                .or(Err(why))
        };
        let reading = self.times.read(value).or_else(as_we_write);
        let reading = reading.map_err(|why| bad_time(name, value, why))?;
        Ok(self.timeline.settle(reading, self.plan.input_zone))
    }

    /// Gives `add` the event, with the key and the values that the options ask for.
    pub fn with_event(
        &mut self,
        json: &RawValue,
        time: &RawValue,
        add: impl FnOnce(Event) -> Result<Verdict, Failure>,
    ) -> Result<Verdict, Failure> {
        let (json, time) = (json.get().as_bytes(), Raw::of(time));
        let fields = self.objects.whole(json);
        let fields = fields.map_err(|_| Failure::bad_member("event", "must be an object"))?;
        let time = self
            .times
            .read(time)
            .map_err(|why| bad_time("event_time", time, why))?;
        self.extractor.begin(&mut self.batch);
        self.extractor.fields.push_object(fields, json);
        self.batch
            .push(time, fields.present(), [0, json.len(), json.len()], 1);
        self.extractor.extract(json, json, &mut self.batch);

        // The timeline moves on only if the event is taken.
        self.batch.settle(0..1, self.timeline, self.plan.input_zone);
        let event = self.batch.event(0);
        let verdict = add(event)?;
        self.timeline.pass(&self.batch.times);

        self.slips.note(self.batch.marks(0..1), |_| json.into());
        if verdict.fate != Fate::Late
            && !self.told_of_a_value
            && let Some(what) = event
                .unreadable()
                .map(|it| it.message.clone())
                .or_else(|| bad_value(event, &self.plan))
        {
            self.told_of_a_value = true;
            let cause = what.split("; ").next().unwrap_or_default();
            self.notices.push(Notice::AboutRequest(format!(
                "{cause}; such values are passed over"
            )));
        }
        Ok(verdict)
    }

    /// That of the event that [`Self::with_event`] has given.
    pub fn last_key(&self) -> Key {
        self.batch.event(0).key().into()
    }

    /// A watermark before the year 0000 is, like −∞, behind every event that we take.
    pub fn show(&self, watermark: Watermark) -> Option<TimeText> {
        let time = Time(watermark.time()?);
        self.plan
            .range
            .contains(&time)
            .then(|| self.plan.zone.format(time))
    }

    /// A stream without windows has none.
    pub fn bounds(&self, window: Window) -> [Option<TimeText>; 2] {
        let has_windows = !self.plan.windows.is_global();
        [window.start, window.end]
            .map(|time| has_windows.then(|| self.plan.zone.format(Time(time))))
    }

    /// The windows that have been closed or updated, as `--format jsonl` writes them.
    pub fn take_rows(&mut self, stream: &mut Stream) -> Vec<Json> {
        let mut rows = Vec::new();
        while let Some(row) = stream.next_row() {
            let mut text = Vec::new();
            self.renderer.object(&row, &mut text);
            rows.push(Raw::new(&text).to_json());
        }
        let remarks = stream.remarks();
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

    pub fn take_notices(&mut self) -> Vec<Notice> {
        take(&mut self.notices)
    }

    /// Drops the notices of a journal that has been replayed. New requests may cause them again.
    pub fn forget_notices(&mut self) {
        (self.slips, self.told_of_a_value) = (Slips::new(&self.plan), false);
        self.notices.clear();
    }

    /// The slips in the options that the events have shown by the end of the input.
    pub fn last_notices(&mut self) -> impl Iterator<Item = String> {
        let missing = self.slips.missing_fields(&self.plan).into_iter();
        missing
            .map(|it| it.message)
            .chain(self.slips.field_taken_for_text(&self.plan))
    }

    fn notice_missing_fields(&mut self) {
        let missing = self.slips.missing_fields(&self.plan).into_iter();
        self.notices
            .extend(missing.map(|it| Notice::AboutStream(it.message)));
    }
}

fn bad_time(name: &str, value: Raw, why: impl std::fmt::Display) -> Failure {
    Failure::bad_member(name, format_args!("{} {why}", excerpt(value.bytes)))
}

/// Turns the flags in a message into the names that `configure` has for them.
pub fn as_members(message: &str) -> String {
    let word = |word: &str| match word.strip_prefix("--") {
        Some(flag) => flag.replace('-', "_"),
        None => word.into(),
    };
    // Further lines quote a condition.
    let (first, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
    first.split(' ').map(word).collect::<Vec<_>>().join(" ") + rest
}
