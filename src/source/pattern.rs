//! Patterns in the names of files, as bash has them with `globstar`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

use crate::io::identity::folder_of;

pub struct Pattern {
    pub typed: PathBuf,
    parts: Vec<Part>,
}

/// What stands between two slashes.
enum Part {
    Name(OsString),
    Wildcard {
        regex: Regex,
        matches_hidden: bool,
    },
    /// `**`. It enters no hidden folder and follows no link.
    AnyFolders,
}

impl Pattern {
    /// `None` if the path has no wildcard.
    pub fn new(path: &Path) -> Option<Self> {
        let has_wildcard = |it: &Self| it.parts.iter().any(|part| !matches!(part, Part::Name(_)));
        Some(Self::or_name(path)).filter(has_wildcard)
    }

    pub fn or_name(path: &Path) -> Self {
        let mut parts: Vec<_> = path.iter().map(Part::new).collect();
        parts.dedup_by(|a, b| matches!((a, b), (Part::AnyFolders, Part::AnyFolders)));
        if let Some(Part::AnyFolders) = parts.last() {
            parts.push(Part::new("*".as_ref()));
        }
        Self {
            typed: path.into(),
            parts,
        }
    }

    /// All that matches, folders aside.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut paths = vec![PathBuf::new()];
        for part in &self.parts {
            let mut next = Vec::new();
            while let Some(path) = paths.pop() {
                match part {
                    Part::Name(name) => next.push(path.join(name)),
                    Part::Wildcard { .. } => {
                        let names = entries(&path, part).map(|it| it.file_name());
                        next.extend(names.map(|name| path.join(name)));
                    }
                    Part::AnyFolders => {
                        let is_folder =
                            |it: &fs::DirEntry| it.file_type().is_ok_and(|it| it.is_dir());
                        let folders = entries(&path, part).filter(is_folder);
                        paths.extend(folders.map(|it| path.join(it.file_name())));
                        next.push(path);
                    }
                }
            }
            paths = next;
        }
        paths.retain(|path| path.symlink_metadata().is_ok() && !path.is_dir());
        paths.sort();
        paths.dedup();
        paths
    }

    /// Whether a file of this name would match.
    pub fn matches(&self, path: &Path) -> bool {
        let is_here = |part: &&Part| matches!(part, Part::Name(name) if name == ".");
        let names: Vec<_> = path.iter().filter(|name| *name != ".").collect();
        // For each number of names, whether the parts so far can match that many.
        let mut reached: Vec<_> = (0..=names.len()).map(|count| count == 0).collect();
        for part in self.parts.iter().filter(|part| !is_here(part)) {
            if let Part::AnyFolders = part {
                for (at, name) in names.iter().enumerate() {
                    reached[at + 1] |= reached[at] && part.matches(name);
                }
            } else {
                let after = names
                    .iter()
                    .zip(&reached)
                    .map(|(name, at)| *at && part.matches(name));
                reached = [false].into_iter().chain(after).collect();
            }
        }
        reached[names.len()]
    }
}

/// What a folder has that matches `part`. One that cannot be read has nothing, as for a shell.
fn entries<'a>(folder: &Path, part: &'a Part) -> impl Iterator<Item = fs::DirEntry> + use<'a> {
    let all = fs::read_dir(folder_of(&folder.join("any")))
        .into_iter()
        .flatten()
        .flatten();
    all.filter(|entry| part.matches(&entry.file_name()))
}

impl Part {
    fn new(typed: &OsStr) -> Self {
        let text = typed.to_string_lossy();
        match text
            .contains(['*', '?', '['])
            .then(|| Regex::new(&as_regex(&text)))
        {
            _ if text == "**" => Self::AnyFolders,
            Some(Ok(regex)) => Self::Wildcard {
                regex,
                matches_hidden: text.starts_with('.'),
            },
            _ => Self::Name(typed.into()),
        }
    }

    fn matches(&self, name: &OsStr) -> bool {
        let is_hidden = name.as_encoded_bytes().starts_with(b".");
        match self {
            Self::Name(own) => own == name,
            Self::Wildcard {
                regex,
                matches_hidden,
            } => (*matches_hidden || !is_hidden) && regex.is_match(&name.to_string_lossy()),
            Self::AnyFolders => !is_hidden,
        }
    }
}

fn as_regex(wildcard: &str) -> String {
    let token =
        Regex::new(r"(?s)\[([!^])?(\]?(?:\[:[a-z]+:\]|[^\]])+|\])\]|\\?(.)").expect("it is valid");
    let member = Regex::new(r"(?s)\[:[a-z]+:\]|(.)(?:-(.))?").expect("it is valid");
    let as_member = |found: &regex::Captures| match (found.get(1), found.get(2)) {
        (Some(from), Some(to)) => [from, to].map(|it| regex::escape(it.as_str())).join("-"),
        (Some(only), None) => regex::escape(only.as_str()),
        _ => found[0].into(),
    };
    let body = token.replace_all(wildcard, |found: &regex::Captures| match found.get(2) {
        Some(members) => {
            let not = found.get(1).map_or("", |_| "^");
            format!("[{not}{}]", member.replace_all(members.as_str(), as_member))
        }
        None if &found[0] == "*" => ".*".into(),
        None if &found[0] == "?" => ".".into(),
        None => regex::escape(&found[3]),
    });
    format!("(?s)^{body}$")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_match_as_in_bash() {
        for (pattern, yes, no) in [
            ("x[^1].log", "x2.log", "x1.log"),
            ("x[!a-c]", "xd", "xb"),
            ("x[[:digit:]_]", "x7", "xa"),
            ("x[]a]", "x]", "xb"),
            ("x[a-]", "x-", "xb"),
            ("x[&&~]", "x&", "xa"),
            ("caf?.log", "café.log", "caf.log"),
            ("a[*", "a[b", "ab"),
            (r"a\**", "a*b", "ab"),
            ("**.log", "a.log", "b/a.log"),
            ("*", "a", ".a"),
            ("./l/**/*.log", "l/a/b/c.log", "l/.a/c.log"),
            ("l/**", "l/c", "l"),
        ] {
            let pattern = Pattern::new(pattern.as_ref()).unwrap();
            assert_eq!(
                [yes, no].map(|it| pattern.matches(it.as_ref())),
                [true, false],
                "{yes}"
            );
        }
    }
}
