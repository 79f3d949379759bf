//! From the fields of a record, in any format, to an event.

use super::batch::{At, Batch, Marks, Value};
use super::dialect::Dialect;
use super::json::Objects;
use super::options::Format;
use crate::aggregate::Need;
use crate::diagnostics::Unreadable;
use crate::expression::{self, Context, Conventions, Expression, InputPart};
use crate::json::{self, Raw};
use crate::plan::Plan;
use crate::plan::aggregates::Input;
use crate::plan::fields::Computed;
use crate::time::Reading;
use crate::value::Record;
use crate::value::amount::Amount;
use crate::value::key::{self, Head};
use crate::value::number::Number;
use crate::value::typing;

/// A record that has just been decoded. It is handed on by value, so that it can stay in registers.
pub trait Decoded: Record + Copy {
    /// The [`presence_bit`](json::presence_bit) of each field that it has.
    fn present(&self) -> u64;

    /// What [`Number::parse_short`] makes of a field. One that is needed only as a number must be
    /// asked for in this way first, since a record need not keep the JSON of such a number.
    #[inline(always)]
    fn short_number(&self, field: usize) -> Option<Number> {
        Number::parse_short(self.get(field)?.bytes)
    }
}

#[derive(Clone, Debug)]
pub struct Extractor {
    keys: Vec<usize>,
    inputs: Vec<Input>,
    ids: Vec<usize>,
    filter: Option<Expression>,
    /// Those of the aggregates.
    conditions: Vec<Expression>,
    /// An event that is left out still moves the watermark of its key.
    always_needs_key: bool,
    names: Vec<String>,
    /// For each field, whether its type comes from its spelling.
    is_from_cell: Vec<bool>,
    conventions: Conventions,
    is_reversed: bool,
    lets: Option<Box<Lets>>,
}

/// Works out the fields of `--let`.
#[derive(Clone, Debug)]
struct Lets {
    /// Each field that is computed, and what looks inside it if it is a path.
    computed: Vec<(usize, Computed, Option<Objects>)>,
    /// One for each field of the plan.
    slots: Vec<Slot>,
    file: expression::Value<'static>,
    /// How many bytes they may take together.
    room: usize,
}

#[derive(Clone, Debug)]
enum Slot {
    InRecord,
    Computed(Option<expression::Value<'static>>),
    /// It is `null`, and unreadable for whatever uses it.
    Failed(Box<Unreadable>),
}

/// A record together with the fields that have been computed from it.
#[derive(Clone, Copy)]
struct Extended<'a, R> {
    record: R,
    slots: &'a [Slot],
    context: &'a Context<'a>,
    present: u64,
}

impl<R: Record> Record for Extended<'_, R> {
    #[inline(always)]
    fn get(&self, field: usize) -> Option<Raw<'_>> {
        match &self.slots[field] {
            Slot::InRecord => self.record.get(field),
            Slot::Computed(value) => value.as_ref().map(expression::Value::raw),
            Slot::Failed(why) => self
                .context
                .fail(Unreadable::clone(why))
                .or(Some(Raw::NULL)),
        }
    }
}

impl<R: Decoded> Decoded for Extended<'_, R> {
    fn present(&self) -> u64 {
        self.present
    }

    #[inline(always)]
    fn short_number(&self, field: usize) -> Option<Number> {
        match &self.slots[field] {
            Slot::InRecord => self.record.short_number(field),
            Slot::Computed(value) => Number::parse_short(value.as_ref()?.raw().bytes),
            Slot::Failed(_) => None,
        }
    }
}

impl Lets {
    fn new(plan: &Plan, file: &str) -> Self {
        let (mut all, mut slots) = (Vec::new(), vec![Slot::InRecord; plan.fields.len()]);
        for (field, computed) in &plan.fields.computed {
            let objects = match computed {
                Computed::Inside(_, path) => Some(Objects::new([path.as_str()].into_iter())),
                _ => None,
            };
            slots[*field] = Slot::Computed(None);
            all.push((*field, computed.clone(), objects));
        }
        Self {
            computed: all,
            slots,
            file: expression::Value::text(file.as_bytes()),
            room: (16 * plan.limits.max_line).clamp(1 << 20, 1 << 31),
        }
    }

    fn extend<'a, R: Decoded>(
        &'a mut self,
        record: R,
        line: &[u8],
        context: &'a Context,
    ) -> Extended<'a, R> {
        use expression::Value;
        let (mut present, mut room) = (record.present(), self.room);
        for (field, computed, objects) in &mut self.computed {
            let earlier = Extended {
                record,
                slots: &self.slots,
                context,
                present,
            };
            let value = match computed {
                Computed::Input(InputPart::File) => Some(self.file.clone()),
                Computed::Input(InputPart::Line) => {
                    Some(Value::text(line.strip_suffix(b"\r").unwrap_or(line)))
                }
                Computed::Inside(outer, _) => {
                    let text = earlier.get(*outer).map(Raw::unquoted).unwrap_or_default();
                    objects
                        .as_mut()
                        .and_then(|it| it.inside(&text)?.get(0).map(Value::copy_of))
                }
                Computed::Let(expression, site) => {
                    let value = expression.value(&earlier, context).into_owned();
                    let left = room.checked_sub(value.raw().bytes.len());
                    room = left.unwrap_or(0);
                    left.map(|_| value)
                        .or_else(|| context.too_long(site).or(Some(Value::NULL)))
                }
            };
            let bit = json::presence_bit(*field);
            present = if value.is_some() {
                present | bit
            } else {
                present & !bit
            };
            self.slots[*field] = match context.take_unreadable() {
                Some(why) => Slot::Failed(why),
                None => Slot::Computed(value),
            };
        }
        Extended {
            record,
            slots: &self.slots,
            context,
            present,
        }
    }
}

impl Extractor {
    /// `file` is the name of the input.
    pub fn new(plan: &Plan, file: &str, conventions: Conventions, dialect: &Dialect) -> Self {
        let mut is_from_cell = vec![dialect.format != Format::Json; plan.fields.len()];
        for (field, computed) in &plan.fields.computed {
            is_from_cell[*field] |=
                matches!(computed, Computed::Let(expression, _) if expression.gives_a_cell());
        }
        Self {
            is_from_cell,
            names: plan.fields.to_vec(),
            conventions,
            is_reversed: dialect.is_reversed,
            lets: (!plan.fields.computed.is_empty()).then(|| Lets::new(plan, file).into()),
            keys: plan.keys.clone(),
            ids: plan.ids.clone(),
            filter: plan.filter.condition.clone(),
            conditions: plan.aggregates.conditions.clone(),
            always_needs_key: plan.options.per_key,
            inputs: plan.aggregates.inputs.to_vec(),
        }
    }

    /// Adds the record of a `line` to the end of `batch`. Returns the first value that the job uses
    /// and cannot read. The event is as if that were missing.
    #[inline(always)]
    pub fn extract(
        &mut self,
        record: impl Decoded,
        reading: Reading,
        line: &[u8],
        batch: &mut Batch,
    ) -> Option<Box<Unreadable>> {
        let context = &Context::new(&self.conventions);
        match self.lets.take() {
            None => self.push(record, reading, context, batch),
            Some(mut lets) => {
                self.push_extended(lets.extend(record, line, context), reading, context, batch);
                self.lets = Some(lets);
            }
        }
        context.take_unreadable()
    }

    /// The values of some fields, which may be computed.
    pub fn values(
        &mut self,
        record: impl Decoded,
        line: &[u8],
        fields: &[usize],
    ) -> Vec<expression::Value<'static>> {
        let context = &Context::new(&self.conventions);
        let all = |record: &dyn Record| {
            fields
                .iter()
                .map(|it| expression::Value::copy_of(record.get(*it).unwrap_or(Raw::NULL)))
                .collect()
        };
        match &mut self.lets {
            Some(lets) => all(&lets.extend(record, line, context)),
            None => all(&record),
        }
    }

    #[inline(never)]
    fn push_extended(
        &self,
        record: impl Decoded,
        reading: Reading,
        context: &Context,
        batch: &mut Batch,
    ) {
        self.push(record, reading, context, batch);
    }

    #[inline(always)]
    fn push(&self, record: impl Decoded, reading: Reading, context: &Context, batch: &mut Batch) {
        let is_left_out = self
            .filter
            .as_ref()
            .is_some_and(|it| !it.holds(record, context));
        let has_key = !self.keys.is_empty() && (!is_left_out || self.always_needs_key);
        let key = if has_key {
            self.key(record, &mut batch.bytes)
        } else {
            Default::default()
        };
        batch.keys.push(key);
        let Batch {
            columns,
            bytes,
            has_odd_values,
            ..
        } = batch;
        if is_left_out {
            columns.iter_mut().for_each(|it| it.push(Value::Absent));
        } else {
            // Aggregates with one condition tend to stand together, so the last answer is kept.
            let (mut last, mut is_met) = (usize::MAX, true);
            for (input, column) in self.inputs.iter().zip(&mut *columns) {
                if let Some(condition) = input.condition {
                    if condition != last {
                        (last, is_met) =
                            (condition, self.conditions[condition].holds(record, context));
                    }
                    if !is_met {
                        column.push(Value::Absent);
                        continue;
                    }
                }
                self.push_value(record, input, context, column, bytes, has_odd_values);
            }
            if let Some(ids) = columns.get_mut(self.inputs.len()) {
                ids.push(self.id(record, bytes));
            }
        }
        if let Some(unsettled) = reading.unsettled {
            batch.unsettled.push((batch.times.len(), unsettled));
        }
        batch.times.push(reading.time.0);
        batch.marks.push(Marks {
            present: record.present(),
            words: context.words.get(),
            is_left_out,
        });
    }

    /// Empties a batch, and gives it the columns of this job.
    pub fn begin(&self, batch: &mut Batch) {
        batch.clear();
        batch.columns.resize(
            self.inputs.len() + usize::from(!self.ids.is_empty()),
            Vec::new(),
        );
        batch.is_reversed = self.is_reversed;
    }

    #[inline(always)]
    fn key(&self, record: impl Decoded, bytes: &mut Vec<u8>) -> (Head, At) {
        if let [only] = self.keys[..]
            && let Some(head) = record.get(only).and_then(key::short)
        {
            return (head, At::default());
        }
        let start = bytes.len();
        self.encode_key(record, bytes);
        let (head, tail) = key::split(&bytes[start..]);
        (head, At::end_of(bytes, tail.len()))
    }

    /// An event that lacks one of the fields has no id.
    fn id(&self, record: impl Decoded, bytes: &mut Vec<u8>) -> Value {
        let start = bytes.len();
        let has_all = self.ids.iter().all(|field| {
            let value = record.get(*field).filter(|value| !is_absent(*value));
            value.map(|value| key::encode(bytes, value)).is_some()
        });
        if has_all {
            Value::Bytes(At::end_of(bytes, bytes.len() - start))
        } else {
            Value::Absent
        }
    }

    #[inline(never)]
    fn encode_key(&self, record: impl Decoded, bytes: &mut Vec<u8>) {
        for &field in &self.keys {
            key::encode(bytes, record.get(field).unwrap_or(Raw::NULL));
        }
    }
}

fn is_absent(value: Raw) -> bool {
    matches!(value.bytes, [b'n', ..] | b"\"\"")
}

impl Extractor {
    #[inline(always)]
    fn push_value(
        &self,
        record: impl Decoded,
        input: &Input,
        context: &Context,
        column: &mut Vec<Value>,
        bytes: &mut Vec<u8>,
        has_odd_values: &mut bool,
    ) {
        let Some(field) = input.field else {
            return column.push(Value::Present);
        };
        let number = match input.need {
            Need::Number => record.short_number(field),
            _ => None,
        };
        // Each kind is pushed on its own. One value for all would be put together in memory, and
        // reading it back at once stalls the processor.
        match number {
            Some(Number::Int(int)) => column.push(Value::Int(int as i64)),
            Some(Number::Fixed(units, scale)) => column.push(Value::Fixed(units as i64, scale)),
            _ if record.get(field).is_none() => column.push(Value::Absent),
            _ => {
                let value = self.convert(record, field, input.need, context, bytes);
                *has_odd_values |= matches!(value, Value::Bad(_) | Value::Nanoseconds(_));
                column.push(value);
            }
        }
    }

    #[inline(never)]
    fn convert(
        &self,
        record: impl Decoded,
        field: usize,
        need: Need,
        context: &Context,
        bytes: &mut Vec<u8>,
    ) -> Value {
        let mut json = record.get(field).unwrap_or(Raw::NULL);
        // As a key, `190.10` must keep its spelling. Here it goes with the `190.25` of the next row.
        if need == Need::Json
            && self.is_from_cell[field]
            && let Some(text) = json.plain_text().filter(|it| typing::is_plain_decimal(it))
        {
            json = Raw::new(text);
        }
        convert(
            json,
            need,
            || context.amount(json, &self.names[field], true),
            bytes,
        )
    }
}

fn convert(
    value: Raw,
    need: Need,
    amount: impl FnOnce() -> Option<Amount>,
    bytes: &mut Vec<u8>,
) -> Value {
    let mut written = |write: &dyn Fn(&mut Vec<u8>)| {
        let start = bytes.len();
        write(bytes);
        At::end_of(bytes, bytes.len() - start)
    };
    match need {
        _ if is_absent(value) => Value::Absent,
        Need::Number => match amount() {
            Some(Amount::Seconds(Number::Fixed(nanos, 9))) if i64::try_from(nanos).is_ok() => {
                Value::Nanoseconds(nanos as i64)
            }
            Some(amount) => Value::narrow(amount.number())
                .unwrap_or_else(|| Value::Wide(written(&|out| amount.number().write(out)))),
            None => Value::Bad(written(&|out| out.extend_from_slice(value.bytes))),
        },
        Need::Presence => Value::Present,
        Need::Json => Value::Bytes(written(&|out| json::write_compact(out, value))),
        Need::Key => Value::Bytes(written(&|out| key::encode(out, value))),
    }
}
