//! The common and combined logs of Apache and nginx:
//! `client - user [time] "method path?query protocol" status bytes "referer" "agent"`.

use super::quoted::{unescape, until_quote};
use super::{Malformed, Name, find};

pub const COLUMNS: [&str; 11] = [
    "client", "user", "time", "method", "path", "query", "protocol", "status", "bytes", "referer",
    "agent",
];

const NOT_ACCESS: Malformed = "it is not a line of an access log";

#[inline(never)]
pub fn split(line: &[u8], mut visit: impl FnMut(Name, &[u8])) -> Result<(), Malformed> {
    let (who, time, rest) = around_time(line).ok_or(NOT_ACCESS)?;
    let is_plain = find(who, 0, b',', b'\\').is_none();
    let forwarded = (!is_plain)
        .then(|| forwarded_client_and_user(who))
        .flatten();
    let (client, user) = forwarded
        .or_else(|| client_and_user(who))
        .ok_or(NOT_ACCESS)?;
    let unescaped = (!is_plain).then(|| unescape(user));
    let user = unescaped.as_deref().unwrap_or(user);
    let (request, rest) = until_quote(rest)?;
    let [method, path, query, protocol] = parts_of(&request).unwrap_or_default();
    let (status, rest) = count(rest).ok_or(NOT_ACCESS)?;
    let (bytes, mut rest) = count(rest).ok_or(NOT_ACCESS)?;

    let mut put = |name: Name, cell: &[u8]| visit(name, if cell == b"-" { b"" } else { cell });
    let common = [
        client, user, time, method, path, query, protocol, status, bytes,
    ];
    for (column, cell) in common.iter().enumerate() {
        put(Name::Column(column), cell);
    }
    for column in common.len()..COLUMNS.len() {
        if let Some(inside) = rest.strip_prefix(b" \"") {
            let cell;
            (cell, rest) = until_quote(inside)?;
            put(Name::Column(column), &cell);
        }
    }
    further_fields(rest, put)
}

/// Sites add fields of their own after these. Only those written as `key=value` are read.
fn further_fields(mut rest: &[u8], mut put: impl FnMut(Name, &[u8])) -> Result<(), Malformed> {
    while let text @ [_, ..] = rest.trim_ascii_start() {
        let (word, after) = split_once(text, b' ').unwrap_or((text, b""));
        let named = split_once(word, b'=').filter(|(key, _)| !key.contains(&b'"'));
        let (key, start) = named.map_or((None, 0), |(key, _)| (Some(key), key.len() + 1));
        let value;
        (value, rest) = match text[start..].strip_prefix(b"\"") {
            Some(inside) => until_quote(inside)?,
            None => (word[start..].into(), after),
        };
        key.into_iter().for_each(|key| put(Name::Key(key), &value));
    }
    Ok(())
}

/// What is before the time, the time, and what is after the request's opening quote. A user's name
/// may have brackets, but no bare quote.
#[inline(always)]
fn around_time(line: &[u8]) -> Option<(&[u8], &[u8], &[u8])> {
    let mut close = find(line, 0, b']', b']')?;
    while !line[close..].starts_with(b"] \"") {
        close = find(line, close + 1, b']', b']')?;
    }
    let open = memchr::memrchr(b'[', &line[..close])?;
    Some((&line[..open], &line[open + 1..close], &line[close + 3..]))
}

/// Behind proxies, the client is the first of a list.
fn forwarded_client_and_user(who: &[u8]) -> Option<(&[u8], &[u8])> {
    let (clients, user) = who.split_at(memchr::memmem::find(who, b" - ")?);
    let (first, _) = split_once(clients, b',')?;
    let client = first.rsplit(|byte| *byte == b' ').next()?;
    Some((client, user[3..].strip_suffix(b" ")?))
}

/// Apache may put the virtual host before them, and a user's name may have spaces.
#[inline(always)]
fn client_and_user(who: &[u8]) -> Option<(&[u8], &[u8])> {
    let (first, rest) = split_once(who.strip_suffix(b" ")?, b' ')?;
    let (second, rest) = split_once(rest, b' ')?;
    match rest.strip_prefix(b"- ") {
        _ if second == b"-" || !rest.contains(&b' ') => Some((first, rest)),
        user => Some((second, user?)),
    }
}

/// Splits a request line. Garbage, such as a port scanner sends, gives `None`; its line is still an
/// event.
#[inline(always)]
fn parts_of(request: &[u8]) -> Option<[&[u8]; 4]> {
    let (method, target) = split_once(request, b' ')?;
    // `HTTP/1.1` or `HTTP/2`.
    let ending = |len: usize| {
        target
            .split_at_checked(target.len().checked_sub(len)?)
            .filter(|(_, end)| end.starts_with(b" HTTP/"))
    };
    let (target, protocol) = ending(9)
        .or_else(|| ending(7))
        .map_or((target, &[][..]), |(target, end)| (target, &end[1..]));
    let start = method.len() + 1;
    let mark = find(request, start, b'?', b'?')
        .map(|at| at - start)
        .filter(|at| *at < target.len());
    let (path, query) = mark.map_or((target, &[][..]), |at| (&target[..at], &target[at + 1..]));
    method
        .first()
        .is_some_and(u8::is_ascii_alphabetic)
        .then_some([method, path, query, protocol])
}

/// A space, and then digits or a dash.
#[inline(always)]
fn count(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.strip_prefix(b" ")?;
    let len = find(text, 0, b' ', b'\t').unwrap_or(text.len());
    matches!(text, [b'0'..=b'9' | b'-', ..]).then(|| text.split_at(len))
}

#[inline(always)]
fn split_once(text: &[u8], separator: u8) -> Option<(&[u8], &[u8])> {
    let at = find(text, 0, separator, separator)?;
    Some((&text[..at], &text[at + 1..]))
}
