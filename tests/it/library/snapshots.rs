//! Library snapshots: those of each stored version open, and those of other windows do not.

use highwater::*;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

type Events = WindowManager<Vec<i64>, (), Box<dyn WindowAssigner>>;

fn manager(assigner: impl WindowAssigner + 'static) -> Events {
    let assigner: Box<dyn WindowAssigner> = Box::new(assigner);
    WindowManager::new(assigner, WatermarkGenerator::new(2)).with_update_for(5)
}

fn sliding(size: i64, slide: i64) -> SlidingWindowAssigner {
    SlidingWindowAssigner::new(size, slide).unwrap()
}

/// With `sliding(10, 5)` this is the manager in the fixtures. It holds open, updated and undrained
/// windows, and a late event.
fn filled(assigner: impl WindowAssigner + 'static) -> Events {
    let mut manager = manager(assigner);
    for time in [1, 12, 7, 23, 2, 18] {
        manager.add_event(time, time);
    }
    manager
}

fn saved(manager: &mut Events) -> Value {
    serde_json::to_value(manager.snapshot()).unwrap()
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(format!(
        "{}/tests/fixtures/library/{name}",
        env!("CARGO_MANIFEST_DIR")
    ))
    .unwrap()
}

fn json_fixture(name: &str) -> Value {
    serde_json::from_slice(&fixture(name)).unwrap()
}

#[test]
fn each_version_opens_whole_with_and_without_field_names() {
    let outcome = |mut manager: Events| {
        manager.add_event(19, 19);
        manager.flush();
        assert_eq!(manager.late_events(), [2]);
        manager.drain_closed().collect::<Vec<_>>()
    };
    let expected = outcome(filled(sliding(10, 5)));
    for version in [1, 2] {
        let mut named = manager(sliding(10, 5));
        named
            .restore(json_fixture(&format!("version-{version}.json")))
            .unwrap();
        assert_eq!(outcome(named), expected);

        let mut unnamed = manager(sliding(10, 5));
        let bytes = fixture(&format!("version-{version}.postcard"));
        unnamed
            .restore(&mut postcard::Deserializer::from_bytes(&bytes))
            .unwrap();
        assert_eq!(outcome(unnamed), expected);
    }
}

/// An assigner that keeps the default of `describe`.
struct Undescribed(SlidingWindowAssigner);

impl WindowAssigner for Undescribed {
    fn assign(&self, time: i64) -> Assignment {
        self.0.assign(time)
    }
}

#[test]
fn only_an_assigner_that_describes_itself_writes_version_2() {
    for (version, mut manager) in [
        (1, filled(Undescribed(sliding(10, 5)))),
        (2, filled(sliding(10, 5))),
    ] {
        assert_eq!(
            saved(&mut manager),
            json_fixture(&format!("version-{version}.json"))
        );
        let bytes = postcard::to_allocvec(&manager.snapshot()).unwrap();
        assert_eq!(bytes, fixture(&format!("version-{version}.postcard")));
    }
}

#[test]
fn a_snapshot_of_other_windows_is_refused_and_changes_nothing() {
    let tumbling = |size| TumblingWindowAssigner::new(size).unwrap();
    let sessions = |gap| SessionWindowAssigner::new(gap).unwrap();
    let mut managers = [
        filled(tumbling(10)),
        filled(tumbling(60)),
        filled(tumbling(10).with_offset(1)),
        filled(sliding(10, 5)),
        filled(sessions(10)),
        filled(sessions(3)),
    ];
    let snapshots = managers.each_mut().map(saved);
    for (manager, own) in managers.iter_mut().zip(&snapshots) {
        for snapshot in &snapshots {
            assert_eq!(manager.restore(snapshot).is_ok(), snapshot == own);
            assert_eq!(saved(manager), *own);
        }
    }
    assert_eq!(
        managers[1].restore(&snapshots[0]).unwrap_err().to_string(),
        "the snapshot has other windows (size 10, slide 10, offset 0) \
         than this manager (size 60, slide 60, offset 0)"
    );
    manager(sliding(10, 10)).restore(&snapshots[0]).unwrap();
}

#[test]
fn a_snapshot_without_a_description_is_judged_by_its_slices() {
    let old = json_fixture("version-1.json");
    for other in [
        sliding(60, 60),
        sliding(15, 5),
        sliding(10, 5).with_offset(1),
    ] {
        let error = manager(other).restore(&old).unwrap_err().to_string();
        assert!(error.contains("other windows"), "{error}");
        manager(Undescribed(other)).restore(&old).unwrap();
    }
}

#[test]
fn slices_at_the_ends_of_time_fit_their_own_assigner() {
    for size in [1, 7, i64::MAX] {
        let assigner = sliding(size, size / 3 + 1).with_offset(3);
        for time in [i64::MIN, i64::MIN + 1, -1, i64::MAX - 1, i64::MAX] {
            let mut before = manager(Undescribed(assigner));
            before.add_event(time, time);
            manager(assigner).restore(saved(&mut before)).unwrap();
        }
    }
}

#[test]
fn an_unknown_version_is_refused() {
    let mut newer = json_fixture("version-2.json");
    newer["version"] = json!(3);
    for snapshot in [newer, json!([3])] {
        let error = manager(sliding(10, 5)).restore(snapshot).unwrap_err();
        assert_eq!(error.to_string(), "the snapshot is from a newer release");
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Peak(f64);

impl Default for Peak {
    fn default() -> Self {
        Peak(f64::NEG_INFINITY)
    }
}

impl Accumulator for Peak {
    fn merge(&mut self, later: &Self) {
        self.0 = self.0.max(later.0);
    }
}

#[test]
fn an_accumulator_whose_default_json_cannot_hold_comes_back() {
    let fresh = WindowManager::keyed(sliding(10, 10), WatermarkGenerator::new(0));
    let mut before = fresh.clone();
    before
        .insert(&'a', 1, Origin::Input(0), |peak: &mut Peak| peak.0 = -2.5)
        .unwrap();
    let current = serde_json::to_value(before.snapshot()).unwrap();
    for snapshot in [current, json_fixture("version-1-peak.json")] {
        let mut after = fresh.clone();
        after.restore(snapshot).unwrap();
        let rows = after
            .windows()
            .into_iter()
            .map(|row| (row.key, row.value.0));
        assert_eq!(rows.collect::<Vec<_>>(), [('a', -2.5)]);
    }
}
