//! Works out the fields of `--let` and `--lookup`.

use std::collections::BTreeSet;
use std::mem::take;

use super::batch::Marks;
use super::fields::{Fields, Held, Row, copy};
use super::json::Objects;
use crate::expression::{Context, InputPart, Value};
use crate::json::{Raw, presence_bit};
use crate::plan::Plan;
use crate::plan::fields::Computed;
use crate::value::Record;

/// With more computed bytes than this, the next records are left for another time.
const MOST_BYTES: usize = 4 << 20;

#[derive(Clone, Debug)]
pub struct Lets {
    /// Each field that is computed, and what looks inside it if it is a path.
    computed: Vec<(usize, Computed, Option<Objects>)>,
    file: Value<'static>,
    /// The fields that are needed as numbers.
    numeric: BTreeSet<usize>,
    /// How many bytes those of one record may take together.
    room: usize,
}

impl Lets {
    /// `file` is the name of the input.
    pub fn new(plan: &Plan, file: &str) -> Self {
        let with_objects = |(field, computed): &(usize, Computed)| {
            let objects = match computed {
                Computed::Inside(_, path) => Some(Objects::new([path.as_str()].into_iter())),
                _ => None,
            };
            (*field, computed.clone(), objects)
        };
        Self {
            computed: plan.fields.computed.iter().map(with_objects).collect(),
            file: Value::text(file.as_bytes()),
            numeric: plan.numeric_fields(),
            room: (16 * plan.limits.max_line).clamp(1 << 20, 1 << 31),
        }
    }

    /// Fills in the computed fields of the last records, one for each of the `marks`. It keeps only
    /// the first of them if their values are very long.
    pub fn compute<'a>(
        &mut self,
        fields: &mut Fields,
        text: &[u8],
        line: impl Fn(usize) -> &'a [u8],
        marks: &mut [Marks],
        context: &Context,
    ) {
        if self.computed.is_empty() {
            return;
        }
        for (field, ..) in &self.computed {
            fields.columns[*field].own.clear();
        }
        let mut bytes = 0;
        for (index, marks) in (fields.len - marks.len()..).zip(marks) {
            if bytes > MOST_BYTES {
                return fields.len = index;
            }
            let mut room = self.room;
            for (field, computed, objects) in &mut self.computed {
                let mut own = take(&mut fields.columns[*field].own);
                let earlier = Row {
                    fields,
                    text,
                    context,
                    index,
                };
                let mut held = match computed {
                    Computed::Input(InputPart::File) => copy(Some(self.file.raw()), &mut own),
                    Computed::Input(InputPart::Line) => {
                        let line = line(index);
                        copy(
                            Some(Value::text(line.strip_suffix(b"\r").unwrap_or(line)).raw()),
                            &mut own,
                        )
                    }
                    Computed::Inside(outer, _) => {
                        let text = earlier.get(*outer).map(Raw::unquoted).unwrap_or_default();
                        copy(
                            objects.as_mut().and_then(|it| it.inside(&text)?.get(0)),
                            &mut own,
                        )
                    }
                    Computed::Either([one, other]) => {
                        copy(earlier.get(*one).or_else(|| earlier.get(*other)), &mut own)
                    }
                    Computed::LookedUp { table, key, column } => {
                        let is_number = self.numeric.contains(field);
                        let value = earlier
                            .get(*key)
                            .and_then(|it| table.value(it, *column, is_number, context));
                        copy(value.as_ref().map(Value::raw), &mut own)
                    }
                    Computed::Let(expression, site) => {
                        let value = expression.value(&earlier, context);
                        let left = room.checked_sub(value.raw().bytes.len());
                        room = left.unwrap_or(0);
                        let value = left.map(|_| value.raw()).or_else(|| context.too_long(site));
                        copy(value.or(Some(Raw::NULL)), &mut own)
                    }
                };
                let bit = presence_bit(*field);
                marks.present = if matches!(held, Held::Missing) {
                    marks.present & !bit
                } else {
                    marks.present | bit
                };
                if let Some(why) = context.take_unreadable() {
                    held = Held::Failed(fields.failures.len() as u32);
                    fields.failures.push(*why);
                }
                let column = &mut fields.columns[*field];
                (column.held[index], column.own) = (held, own);
            }
            bytes += self.room - room;
        }
    }
}
