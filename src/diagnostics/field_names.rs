//! The fields that events have, to suggest when the one that was asked for is missing.

use std::collections::BTreeSet;

use crate::json::{self, Raw};
use crate::time::{TimeReader, Zone};

/// The names of the fields in some events.
#[derive(Default)]
pub struct FieldNames {
    all: BTreeSet<String>,
    /// Those whose first value was beyond doubt a time.
    times: Vec<String>,
}

impl FieldNames {
    const MOST: usize = 500;
    const MOST_LEVELS: usize = 4;
    const MOST_LISTED: usize = 12;
    const LONGEST_NAME: usize = 200;

    pub fn add(&mut self, event: Raw) {
        self.add_inside(event, "", 1);
    }

    fn add_inside(&mut self, object: Raw, prefix: &str, level: usize) {
        for (name, value) in json::members(object) {
            if self.all.len() < Self::MOST && name.len() <= Self::LONGEST_NAME {
                if level < Self::MOST_LEVELS {
                    self.add_inside(value, &format!("{prefix}{name}."), level + 1);
                }
                let path = format!("{prefix}{name}");
                if self.all.insert(path.clone()) && is_time(value) {
                    self.times.push(path);
                }
            }
        }
    }

    pub fn add_names(&mut self, names: impl IntoIterator<Item = String>) {
        self.all.extend(
            names
                .into_iter()
                .filter(|it| !it.is_empty())
                .take(Self::MOST),
        );
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Outer fields come first. A name with a comma is in backticks, as it would be typed.
    pub fn list(&self) -> String {
        let mut names: Vec<&str> = self.all.iter().map(String::as_str).collect();
        names.sort_by_key(|name| name.matches('.').count());
        if names.len() > Self::MOST_LISTED {
            names.splice(Self::MOST_LISTED.., ["…"]);
        }
        if names.is_empty() {
            return "none".into();
        }
        let as_typed = |name: &str| match name.contains(',') {
            true => format!("`{name}`"),
            false => name.into(),
        };
        let names: Vec<_> = names.into_iter().map(as_typed).collect();
        names.join(", ")
    }

    /// The fields that hold a time.
    pub fn times(&self) -> &[String] {
        &self.times[..self.times.len().min(Self::MOST_LISTED)]
    }

    /// A field of the same name at another level counts as a near miss, and so does one whose name
    /// only goes on further, as a column's does with its unit.
    pub fn nearest(&self, wanted: &str) -> Option<&String> {
        let wanted = wanted.to_lowercase();
        let distance = |name: &str| 2 * strsim::osa_distance(name, &wanted);
        let measure = |name: &&String| {
            let name = name.to_lowercase();
            let last_part = name.rsplit('.').next().unwrap_or(&name);
            let start: String = name.chars().take(wanted.chars().count()).collect();
            distance(&name)
                .min(distance(last_part) + 1)
                .min(distance(&start) + 3)
        };
        // A third of the letters may be wrong.
        let limit = 2 * (wanted.chars().count() / 3) + 1;
        self.all
            .iter()
            .min_by_key(measure)
            .filter(|name| measure(name) <= limit.max(3))
    }
}

fn is_time(value: Raw) -> bool {
    TimeReader::new(None, Zone::default()).read(value).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_column_name_is_suggested_for_its_first_word() {
        let mut names = FieldNames::default();
        names.add(Raw::new(br#"{"No":1,"Temp, C (sensor 20889887)":20}"#));
        assert_eq!(names.nearest("temp").unwrap(), "Temp, C (sensor 20889887)");
        assert_eq!(names.list(), "No, `Temp, C (sensor 20889887)`");
    }
}
