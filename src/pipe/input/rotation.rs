//! The names that rotation gives to logs.

/// Whether `name` is that of another input, followed by `.` or `-` and a digit, as `app.log.2.gz`
/// and `app.log-20240506` are. Nothing is added to such a file any more.
pub fn is_rotated(name: &str, is_input: impl Fn(&str) -> bool) -> bool {
    name.match_indices(['.', '-']).any(|(at, _)| {
        name[at + 1..].starts_with(|next: char| next.is_ascii_digit()) && is_input(&name[..at])
    })
}
