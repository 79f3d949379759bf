//! The scanner against `serde_json`. One scanner reads every line, and so learns their layouts.

use serde::de::IgnoredAny;
use serde_json::Value;

use crate::json::{self, Found, Raw, Scanner, Selector};
use crate::value::key::{self, Key};

const PATHS: [&str; 6] = ["a", "b", "a.b", "b.0", "é", "a name of over sixteen bytes"];

pub fn check(bytes: &[u8]) {
    let mut selector = Selector::default();
    let fields = PATHS.map(|path| selector.path(path));
    let mut scanner = Scanner::new(selector);
    let values = |found: Found| {
        let spellings = |raw: Raw| (raw.bytes.to_vec(), raw.unquoted().into_owned());
        fields.map(|it| found.get(it).map(spellings))
    };

    // The second time, the layouts are known and the lines are near the end of the bytes.
    let text = [bytes, b"\n", &[b' '; 200], b"\n", bytes].concat();
    let mut start = 0;
    for line in text.split(|byte| *byte == b'\n') {
        let quick = scanner.on_one_line(&text[start..]);
        let quick = quick.map(|found| (found.text.len(), values(found)));
        start += line.len() + 1;
        let object = quick.as_ref().map_or(line, |(len, _)| &line[..*len]);
        let full = scanner.whole(object).ok().map(values);
        assert_eq!(quick.map(|(_, values)| values), full);
    }

    for object in bytes.split(|byte| *byte == b'\n').chain([bytes]) {
        let is_valid = str::from_utf8(object).is_ok()
            && serde_json::from_slice::<IgnoredAny>(object).is_ok()
            && matches!(object, [b'{', .., b'}']);
        let Ok(found) = scanner.whole(object) else {
            let depth = object.iter().filter(|byte| b"[{".contains(byte)).count();
            assert!(!is_valid || depth >= json::MAX_DEPTH);
            continue;
        };
        // Python writes these words for floats, so the scanner takes them too.
        let has = |word| memchr::memmem::find(object, word).is_some();
        assert!(is_valid || has(b"NaN") || has(b"Infinity"));
        let raws = fields.each_ref().map(|field| found.get(*field));
        raws.into_iter().flatten().for_each(check_key);
        if let Ok(tree) = serde_json::from_slice::<Value>(object) {
            for (raw, path) in raws.into_iter().zip(PATHS) {
                let ours = raw.map(|raw| serde_json::from_slice(raw.bytes).unwrap());
                assert_eq!(ours.as_ref(), look_up(&tree, path), "{path}");
            }
            let mut compact = Vec::new();
            json::write_compact(&mut compact, Raw::new(object));
            assert_eq!(serde_json::from_slice::<Value>(&compact).unwrap(), tree);
        }
    }
}

/// A key is the same by the short cut, and after it has been stored.
fn check_key(value: Raw) {
    let mut encoded = Vec::new();
    key::encode(&mut encoded, value);
    assert!(key::short(value).is_none_or(|head| (head, &[][..]) == key::split(&encoded)));
    let key = Key::new(&encoded);
    let stored = serde_json::to_string(&key).unwrap();
    assert_eq!(
        serde_json::from_str::<Key>(&stored).unwrap(),
        key,
        "{stored}"
    );
}

fn look_up<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let member = |name: &str| {
        value
            .get(name)
            .or_else(|| value.get(name.parse::<usize>().ok()?))
    };
    member(path).or_else(|| {
        let (outer, inner) = path.split_once('.')?;
        look_up(member(outer)?, inner)
    })
}
