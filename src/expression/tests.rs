use super::{Context, Names, Notes, Subject, Unit, condition};
use crate::json::Raw;
use crate::time::Zone;
use crate::value::Record;

/// The fields `a` and `b`; any other is missing.
struct Pair<'a>([&'a str; 2]);

impl Record for Pair<'_> {
    fn get(&self, field: usize) -> Option<Raw<'_>> {
        let json = self.0.get(field)?;
        crate::json::Tokens::of(Raw::new(json.as_bytes())).next()
    }
}

impl Names for Notes {
    fn look_up(&mut self, subject: Subject) -> anyhow::Result<(usize, Unit)> {
        let is_it = |it: &&str| matches!(subject, Subject::Name(name) if name == *it);
        Ok((
            ["a", "b"].iter().position(is_it).unwrap_or(2),
            Unit::Unknown,
        ))
    }

    fn notes(&mut self) -> &mut Notes {
        self
    }
}

/// Whether the condition holds, and the field of the two that a complaint is about.
fn check(text: &str, values: [&str; 2]) -> anyhow::Result<(bool, Option<usize>)> {
    let (mut notes, context) = (Notes::default(), Context::new(100, Zone::default()));
    let holds = condition(text, &mut notes)?.holds(Pair(values), &context);
    let said = context.complaint.get().map(|it| notes.explain(it, ""));
    Ok((holds, said.map(|said| usize::from(said.contains("`b`")))))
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
fn a_duration_and_a_bare_number_do_not_compare() {
    assert_eq!(check("b > 1s", ["1", "5"]).unwrap(), (false, Some(1)));
    assert_eq!(check("a = 5", ["\"5s\"", "1"]).unwrap(), (false, Some(0)));
    assert_eq!(check("a > 1", ["\"5s\"", "1"]).unwrap(), (false, Some(0)));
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
