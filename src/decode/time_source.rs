//! Where a record's time comes from: a field of its own, a `--let`, or nowhere.

use super::extract::Extractor;
use crate::diagnostics::Unreadable;
use crate::json::Raw;
use crate::time::{Reading, Time, TimeError, TimeReader};

/// Where the time of a record is, with the number of that field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeSource {
    /// In the record itself. The field comes after the plan's.
    Own(usize),
    Computed(usize),
    /// All events count as being at the start of 1970.
    Absent,
}

/// The time of a record, as it is written.
#[derive(Default)]
pub struct WrittenTime {
    pub text: Vec<u8>,
    pub is_quoted: bool,
    /// Why it could not be computed.
    pub failure: Option<Box<Unreadable>>,
}

impl WrittenTime {
    pub fn of(value: Raw) -> Self {
        Self {
            text: value.unquoted().into(),
            is_quoted: value.is_string(),
            failure: None,
        }
    }

    pub fn of_cell(text: &[u8]) -> Self {
        Self {
            text: text.into(),
            is_quoted: true,
            failure: None,
        }
    }
}

impl TimeSource {
    /// The time of the extractor's last record, which does not have it itself.
    pub fn work_out(
        self,
        extractor: &mut Extractor,
        text: &[u8],
        line: &[u8],
    ) -> Option<WrittenTime> {
        let Self::Computed(field) = self else {
            return Some(WrittenTime::default());
        };
        match extractor.values(text, line, &[field]) {
            (values, None) => {
                let time = Some(values[0].raw())
                    .filter(|it| !it.is_null())
                    .map(WrittenTime::of);
                // `concat` passes over a missing clock, which would leave a date at midnight.
                time.filter(|it| !it.text.ends_with(b" ") || it.text.contains(&b':'))
            }
            (_, failure) => Some(WrittenTime {
                failure,
                ..WrittenTime::default()
            }),
        }
    }

    pub fn read(self, time: &WrittenTime, times: &mut TimeReader) -> Result<Reading, TimeError> {
        match self {
            Self::Absent => Ok(Time(0).into()),
            _ => times.read_text(&time.text),
        }
    }

    #[inline(never)]
    pub fn reading(
        self,
        extractor: &mut Extractor,
        text: &[u8],
        line: &[u8],
        times: &mut TimeReader,
    ) -> Option<Reading> {
        self.read(&self.work_out(extractor, text, line)?, times)
            .ok()
    }
}
