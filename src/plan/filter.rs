//! Which events count: `--where`, `--since` and `--until`.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, ensure};

use super::condition::Condition;
use super::fields::Fields;
use super::options::FilterOptions;
use crate::json::{self, Raw};
use crate::time::{Doubt, Time, TimeReader, Zone};

#[derive(Clone, Debug)]
pub struct Filter {
    pub condition: Option<Condition>,
    pub times: Range<Time>,
}

impl Filter {
    pub fn new(options: &FilterOptions, zone: Zone, fields: &mut Fields) -> Result<Self> {
        let conditions = options.conditions.iter().map(|text| fields.condition(text));
        let mut conditions = conditions.collect::<Result<Vec<_>>>().context("--where")?;
        let bound = |text: &Option<String>| text.as_ref().map(|text| time(text, zone)).transpose();
        let since = bound(&options.since)
            .context("--since")?
            .unwrap_or(Time(i64::MIN));
        let until = bound(&options.until)
            .context("--until")?
            .unwrap_or(Time(i64::MAX));
        ensure!(since < until, "--since must be before --until");
        let condition = match conditions.len() {
            0 | 1 => conditions.pop(),
            _ => Some(Condition::All(conditions)),
        };
        Ok(Self {
            condition,
            times: since..until,
        })
    }
}

fn time(text: &str, zone: Zone) -> Result<Time> {
    let mut string = Vec::new();
    json::write_string(&mut string, text);
    let reading = TimeReader::new(None, zone).read(Raw::new(&string)).ok();
    let reading = reading.filter(|reading| {
        reading
            .doubt
            .is_none_or(|doubt| doubt == Doubt::RepeatedHour)
    });
    reading.map(|reading| reading.time).ok_or_else(|| {
        anyhow!("`{text}` is not a time in {zone}; write one like 2024-05-06 or '2024-05-06 10:30'")
    })
}
