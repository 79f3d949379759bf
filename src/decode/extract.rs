//! From the fields of some records to the keys and values of a batch, a column at a time.

use super::batch::{At, Batch, LONG, Marks, Value};
use super::dialect::Dialect;
use super::fields::{Fields, Row};
use super::lets::Lets;
use super::options::Format;
use crate::aggregate::Need;
use crate::diagnostics::Unreadable;
use crate::expression::{self, Context, Conventions, Expression};
use crate::json::{self, Raw};
use crate::plan::Plan;
use crate::plan::aggregates::Input;
use crate::plan::fields::Computed;
use crate::value::amount::Amount;
use crate::value::key::{self, Head};
use crate::value::number::Number;
use crate::value::{Record, typing};

#[derive(Clone, Debug)]
pub struct Extractor {
    /// The records that have been found, and have yet to get their keys and values.
    pub fields: Fields,
    lets: Lets,
    conventions: Conventions,
    job: Job,
}

#[derive(Clone, Debug)]
struct Job {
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
    is_reversed: bool,
}

/// A bit for each record.
type Chosen = u128;

impl Extractor {
    /// `file` is the name of the input.
    pub fn new(plan: &Plan, file: &str, conventions: Conventions, dialect: &Dialect) -> Self {
        let mut is_from_cell = vec![dialect.format != Format::Json; plan.fields.len()];
        for (field, computed) in &plan.fields.computed {
            is_from_cell[*field] |= matches!(computed, Computed::Let(expression, _) if expression.gives_a_cell())
                || matches!(computed, Computed::LookedUp { .. });
        }
        Self {
            fields: Fields::new(plan.fields.len()),
            lets: Lets::new(plan, file),
            conventions,
            job: Job {
                is_from_cell,
                names: plan.fields.to_vec(),
                is_reversed: dialect.is_reversed,
                keys: plan.keys.clone(),
                ids: plan.ids.clone(),
                filter: plan.filter.condition.clone(),
                conditions: plan.aggregates.conditions.clone(),
                always_needs_key: plan.options.per_key,
                inputs: plan.aggregates.inputs.to_vec(),
            },
        }
    }

    /// Empties a batch, and gives it the columns of this job.
    pub fn begin(&mut self, batch: &mut Batch) {
        let Job {
            inputs,
            ids,
            is_reversed,
            ..
        } = &self.job;
        batch.clear();
        batch
            .columns
            .resize(inputs.len() + usize::from(!ids.is_empty()), Vec::new());
        batch.is_reversed = *is_reversed;
        self.fields.clear();
    }

    /// Completes the last events of the batch, which so far have only their times and their lines in
    /// the `block`. Their `fields` are in `text`.
    pub fn extract(&mut self, text: &[u8], block: &[u8], batch: &mut Batch) {
        let (first, context) = (
            batch.len() - self.fields.len,
            &Context::new(&self.conventions),
        );
        let line = |index: usize| {
            let [start, end, ..] = batch.lines[first + index];
            let line = &block[start as usize..end as usize];
            if text.as_ptr() == block.as_ptr() {
                line.trim_ascii()
            } else {
                line
            }
        };
        self.lets.compute(
            &mut self.fields,
            text,
            line,
            &mut batch.marks[first..],
            context,
        );
        batch.truncate(first + self.fields.len);

        let (job, row) = (
            &self.job,
            Row {
                fields: &self.fields,
                text,
                context,
                index: 0,
            },
        );
        let (all, unreadable) = (Chosen::MAX, batch.unreadable.len());
        let kept = job
            .filter
            .as_ref()
            .map_or(all, |filter| meeting(filter, all, row, batch));
        job.push_keys(if job.always_needs_key { all } else { kept }, row, batch);
        // Aggregates with one condition tend to stand together, so the last answer is kept.
        let mut last = (None, kept);
        for (column, input) in job.inputs.iter().enumerate() {
            if input.condition != last.0 {
                let meets = |it: usize| meeting(&job.conditions[it], kept, row, batch);
                last = (input.condition, input.condition.map_or(kept, meets));
            }
            job.push_values(column, last.1, row, batch);
        }
        if !job.ids.is_empty() {
            job.push_ids(kept, row, batch);
        }
        batch.has_left_out |= kept != all;
        if kept != all || context.words.get() != 0 {
            for (
                index,
                Marks {
                    words, is_left_out, ..
                },
            ) in batch.marks[first..].iter_mut().enumerate()
            {
                (*words, *is_left_out) = (context.words.get(), !has(kept, index));
            }
        }
        batch.unreadable[unreadable..].sort_by_key(|(event, _)| *event);
        self.fields.clear();
    }

    /// Some values of the last record, which may be computed, and the first that cannot be.
    pub fn values(
        &mut self,
        text: &[u8],
        line: &[u8],
        wanted: &[usize],
    ) -> (Vec<expression::Value<'static>>, Option<Box<Unreadable>>) {
        let context = &Context::new(&self.conventions);
        self.lets.compute(
            &mut self.fields,
            text,
            |_| line,
            &mut [Marks::default()],
            context,
        );
        let row = Row {
            fields: &self.fields,
            text,
            context,
            index: self.fields.len - 1,
        };
        let copy = |field: &usize| expression::Value::copy_of(row.get(*field).unwrap_or(Raw::NULL));
        (wanted.iter().map(copy).collect(), context.take_unreadable())
    }
}

#[inline(always)]
fn has(chosen: Chosen, index: usize) -> bool {
    chosen == Chosen::MAX || chosen >> index & 1 == 1
}

/// Notes what the job needs of a record and cannot read. Its event is as if that were missing.
#[inline(always)]
fn note_unreadable(row: Row, batch: &mut Batch) {
    if let Some(why) = row.context.take_unreadable() {
        batch
            .unreadable
            .push((batch.len() - row.fields.len + row.index, *why));
    }
}

/// Those of the `chosen` records that meet a condition.
#[inline(never)]
fn meeting(condition: &Expression, chosen: Chosen, first: Row, batch: &mut Batch) -> Chosen {
    let mut meeting = 0;
    for index in (0..first.fields.len).filter(|it| has(chosen, *it)) {
        let row = Row { index, ..first };
        meeting |= Chosen::from(condition.holds(row, row.context)) << index;
        note_unreadable(row, batch);
    }
    meeting
}

/// Each method adds an entry for every record, and looks only at those that are `chosen`.
impl Job {
    #[inline(never)]
    fn push_keys(&self, chosen: Chosen, first: Row, batch: &mut Batch) {
        let (len, mut keys) = (first.fields.len, std::mem::take(&mut batch.keys));
        let only = match self.keys[..] {
            [only] => Some(&first.fields.columns[only]),
            _ => None,
        };
        let start = keys.len();
        keys.resize(start + len, Head::default());
        let places = keys[start..].iter_mut().enumerate();
        for (index, place) in
            places.filter(|(index, _)| !self.keys.is_empty() && has(chosen, *index))
        {
            match only
                .and_then(|it| it.get(index, first.text))
                .and_then(key::short)
            {
                Some([high, low]) => (place[0], place[1]) = (high, low),
                None => *place = self.any_key(Row { index, ..first }, batch),
            }
        }
        batch.keys = keys;
    }

    #[inline(never)]
    fn any_key(&self, row: Row, batch: &mut Batch) -> Head {
        let start = batch.bytes.len();
        for &field in &self.keys {
            key::encode(&mut batch.bytes, row.get(field).unwrap_or(Raw::NULL));
        }
        note_unreadable(row, batch);
        match key::split(&batch.bytes[start..]) {
            (head, []) => head,
            (head, tail) => {
                batch
                    .long_keys
                    .push((head, At::end_of(&batch.bytes, tail.len())));
                [LONG, batch.long_keys.len() as u64 - 1]
            }
        }
    }

    /// An event that lacks one of the fields has no id.
    fn push_ids(&self, chosen: Chosen, first: Row, batch: &mut Batch) {
        for index in 0..first.fields.len {
            let (row, start) = (Row { index, ..first }, batch.bytes.len());
            let has_all = has(chosen, index)
                && self.ids.iter().all(|field| {
                    let value = row.get(*field).filter(|value| !is_absent(*value));
                    value
                        .map(|value| key::encode(&mut batch.bytes, value))
                        .is_some()
                });
            let id = At::end_of(&batch.bytes, batch.bytes.len() - start);
            batch.columns[self.inputs.len()].push(if has_all {
                Value::Bytes(id)
            } else {
                Value::Absent
            });
            note_unreadable(row, batch);
        }
    }

    #[inline(never)]
    fn push_values(&self, input: usize, chosen: Chosen, first: Row, batch: &mut Batch) {
        let (Input { field, need, .. }, mut column) = (
            self.inputs[input].clone(),
            std::mem::take(&mut batch.columns[input]),
        );
        let start = column.len();
        column.resize(start + first.fields.len, Value::Absent);
        let values = column[start..]
            .iter_mut()
            .enumerate()
            .filter(|(index, _)| has(chosen, *index));
        match field {
            None => values.for_each(|(_, value)| *value = Value::Present),
            Some(field) => {
                let source = Some(&first.fields.columns[field]).filter(|_| need == Need::Number);
                for (index, value) in values {
                    // Each kind is stored on its own. One value for all would be put together in
                    // memory, and reading it back at once stalls the processor.
                    match source.and_then(|it| it.short_number(index, first.text)) {
                        Some(Number::Int(int)) => *value = Value::Int(int as i64),
                        Some(Number::Fixed(units, scale)) => {
                            *value = Value::Fixed(units as i64, scale)
                        }
                        _ => *value = self.any_value(Row { index, ..first }, field, need, batch),
                    }
                }
            }
        }
        batch.columns[input] = column;
    }

    #[inline(never)]
    fn any_value(&self, row: Row, field: usize, need: Need, batch: &mut Batch) -> Value {
        let mut json = row.get(field).unwrap_or(Raw::NULL);
        // As a key, `190.10` must keep its spelling. Here it goes with the `190.25` of the next row.
        if need == Need::Json
            && self.is_from_cell[field]
            && let Some(text) = json.plain_text().filter(|it| typing::is_plain_decimal(it))
        {
            // One that the decimal mark has not settled is still text, and is refused here.
            let is_open = typing::may_be_grouped(text)
                && row.context.amount(json, &self.names[field], true).is_none();
            json = if is_open { Raw::NULL } else { Raw::new(text) };
        }
        let amount = || row.context.amount(json, &self.names[field], true);
        let value = convert(json, need, amount, &mut batch.bytes);
        batch.has_odd_values |= matches!(value, Value::Bad(_) | Value::Nanoseconds(_));
        note_unreadable(row, batch);
        value
    }
}

fn is_absent(value: Raw) -> bool {
    matches!(value.bytes, [b'n', ..] | b"\"\"")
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
