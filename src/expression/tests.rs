use super::{Context, Names, Patterns, Subject, Unit, condition};
use crate::json::Raw;
use crate::plan::Plan;
use crate::value::Record;

/// The fields `a` and `b`; any other is missing.
struct Pair<'a>([&'a str; 2]);

impl Record for Pair<'_> {
    fn get(&self, field: usize) -> Option<Raw<'_>> {
        let json = self.0.get(field)?;
        crate::json::Tokens::of(Raw::new(json.as_bytes())).next()
    }
}

impl Names for Patterns {
    fn look_up(&mut self, subject: Subject) -> anyhow::Result<(usize, Unit)> {
        let is_it = |it: &&str| matches!(subject, Subject::Name(name) if name == *it);
        Ok((
            ["a", "b"].iter().position(is_it).unwrap_or(2),
            Unit::Unknown,
        ))
    }

    fn patterns(&mut self) -> &mut Patterns {
        self
    }
}

/// Whether the condition holds, and whether it has met something unreadable.
fn check(text: &str, values: [&str; 2]) -> anyhow::Result<(bool, bool)> {
    let conventions = Plan::new(Default::default(), Default::default())?.conventions();
    let context = Context::new(&conventions);
    let holds = condition(text, &mut Patterns::default())?.holds(Pair(values), &context);
    Ok((holds, context.take_unreadable().is_some()))
}

#[test]
fn each_test_passes_the_values_that_it_should() {
    for (condition, passing, failing) in [
        ("a", r#"0 true "x" "false" {}"#, r#"null false """#),
        (
            "a = 500",
            r#"500 5e2 500.0 "500" "5e2""#,
            r#"501 "x" null true"#,
        ),
        ("a == '500'", r#""500" 500 5e2"#, r#""5e2" 501"#),
        (
            "a = 9007199254740993",
            "9007199254740993",
            "9007199254740992",
        ),
        ("a=é", r#""é" "e\u0301""#, r#""e" "É""#),
        ("a = true", "true", r#""true" 1"#),
        ("a = null", "null", r#""" false "null""#),
        ("a != x", r#""y" null 1"#, r#""x" "\u0078""#),
        ("a >= 5", r#"5 5.0 6 "7""#, r#"4.9 "x" null true"#),
        ("a < 5.0", "4 -1e9", "5 5.0 null"),
        ("a <= 0", "0 -0.0 0.0", "1e-9"),
        (
            "a > 250ms",
            r#""0.3s" "1m0s" "250001µs""#,
            r#""250ms" "5m" "1ns" 300"#,
        ),
        ("a = 1m", r#""1m" "60s" "1m0s""#, r#"60 "61s""#),
        ("a ~ '^5\\d+$'", r#"500 "503""#, r#"150 null true"#),
        ("a !~ ul", r#"null "x""#, r#""pull""#),
    ] {
        for (values, expected) in [(passing, true), (failing, false)] {
            for value in values.split(' ') {
                let (holds, _) = check(condition, [value, "null"]).unwrap();
                assert_eq!(holds, expected, "{condition} for {value}");
            }
        }
    }
}

#[test]
fn not_binds_tighter_than_and_and_and_than_or() {
    for (a, b) in [(false, false), (false, true), (true, false), (true, true)] {
        let holds = |text| check(text, [&a.to_string(), &b.to_string()]).unwrap().0;
        assert_eq!(holds("not a and b"), !a && b);
        assert_eq!(holds("a or b AND `no such`"), a);
        assert_eq!(holds("not(a or b)or(a)and b"), a == b);
    }
}

#[test]
fn a_duration_and_a_plain_number_other_than_zero_are_unreadable_together() {
    for (condition, a, b) in [
        ("b > 1s", "1", "5"),
        ("a = 5", "\"5s\"", "1"),
        ("a > 1", "\"5s\"", "1"),
        ("a > b", "\"5s\"", "1"),
        ("a + b > 0", "\"5s\"", "1"),
        ("b - 1s > 0", "1", "5"),
    ] {
        assert_eq!(
            check(condition, [a, b]).unwrap(),
            (false, true),
            "{condition}"
        );
    }
    for condition in [
        "a > 0",
        "a > b",
        "a + b > 1s",
        "a + 1 > 1s",
        "a * 2 > 1s",
        "a > b + 1",
    ] {
        assert_eq!(
            check(condition, ["\"5s\"", "0"]).unwrap(),
            (true, false),
            "{condition}"
        );
    }
}

#[test]
fn only_what_is_evaluated_is_unreadable() {
    let values = ["\"2 kg\"", "false"];
    assert_eq!(check("b and a > 1", values).unwrap(), (false, false));
    assert_eq!(check("a > 1 and b", values).unwrap(), (false, true));
}

#[test]
fn a_mistake_is_marked_at_its_place() {
    let deep = format!("{}|a", "(".repeat(33));
    for (marked, words) in [
        ("|", "the name of a field"),
        ("a >=|", "a value"),
        ("a =|> 1", "a value"),
        ("a = 1|&&b = 2", "`and`"),
        ("a = two |words", "quotes"),
        ("a = |'open", "never closed"),
        ("(a or b|", "`)`"),
        ("a and |or b", "the name of a field"),
        ("a > |2024-05-06", "--since"),
        ("a ~ |'('", "unclosed group"),
        ("a ~ |'\\w{999}{999}'", "10 MiB"),
        (&deep, "32 levels"),
    ] {
        let text = marked.replace('|', "");
        let error = check(&text, ["1", "1"]).unwrap_err().to_string();
        let mark = " ".repeat(marked.find('|').unwrap());
        assert!(
            error.ends_with(&format!("\n  {text}\n  {mark}^")),
            "{error}"
        );
        assert!(error.contains(words), "{error}");
    }
}
