//! The other names that logrotate can give a log's files: with `extension`, `dateformat _%s` or
//! `olddir`. Unrelated files may have such names too, so a kind counts for a log only once a file of
//! it has had that log's content.

use std::ffi::OsString;
use std::path::Path;

use super::rotation::{absolute, before_compression, former_names, text_of};

/// Where the number or the date goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// `app.log.1`, `app.log-20240506`.
    Usual,
    /// `app.log_1714989600`.
    Underscore,
    /// `app.1.log`.
    BeforeExtension,
}

#[derive(Clone, PartialEq)]
pub struct Kind {
    /// The folder below the log's, if it is not that itself.
    pub folder: Option<OsString>,
    pub style: Style,
}

impl Kind {
    pub const USUAL: Self = Self {
        folder: None,
        style: Style::Usual,
    };

    /// The kind of name that a file would have as a rotated one of the `live` file.
    pub fn of(file: &Path, live: &Path) -> Option<Self> {
        let (name, live_name) = (text_of(file.file_name()?), text_of(live.file_name()?));
        let (_, style) =
            former_names_of_any_style(&name).find(|(former, _)| *former == live_name)?;
        let is_beside = |path: &Path| absolute(path.with_file_name(&live_name)) == absolute(live);
        let folder = match file.parent() {
            _ if is_beside(file) => None,
            folder => Some(folder.filter(|it| is_beside(it))?.file_name()?.into()),
        };
        Some(Self { folder, style })
    }
}

pub fn former_names_of_any_style(name: &str) -> impl Iterator<Item = (String, Style)> {
    let plain = before_compression(name).unwrap_or(name);
    let before_number = |text: &str, marks: &[char]| {
        let is_number = |rest: &str| {
            rest.starts_with(|c: char| c.is_ascii_digit())
                && rest
                    .chars()
                    .all(|c| c.is_ascii_digit() || ".-_".contains(c))
        };
        let ends = text
            .match_indices(marks)
            .map(|(at, _)| at)
            .filter(|at| is_number(&text[at + 1..]));
        ends.map(|at| text[..at].to_owned()).collect::<Vec<_>>()
    };
    let (stem, extension) = plain.split_at(plain.rfind('.').unwrap_or(0));
    let usual = former_names(name).map(|it| (it.to_owned(), Style::Usual));
    let underscored = before_number(plain, &['_'])
        .into_iter()
        .map(|it| (it, Style::Underscore));
    let inside = before_number(stem, &['.', '-', '_']).into_iter();
    usual
        .chain(underscored)
        .chain(inside.map(move |it| (it + extension, Style::BeforeExtension)))
}
