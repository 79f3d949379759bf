//! The library against the naive model, and at its edges.

use std::cell::Cell;
use std::collections::BTreeMap;

use fastrand::Rng;
use highwater::*;

use crate::helpers::naive_model::{Model, Row, Rules, Shape};

fn random_rules(rng: &mut Rng) -> Rules {
    let size = rng.choice([1, 2, 5, 10, 12, 30, 200]).unwrap();
    let (slide, offset) = (rng.i64(1..=size.min(12)), rng.i64(-40..40));
    let shapes = [
        Shape::Fixed {
            size,
            slide: size,
            offset,
        },
        Shape::Fixed {
            size,
            slide,
            offset,
        },
        Shape::Session { gap: slide },
        Shape::Steps {
            size,
            step: rng.i64(1..=15),
            offset,
        },
    ];
    Rules {
        shape: rng.choice(shapes).unwrap(),
        max_delay: rng
            .choice([None, Some(0), Some(0), Some(3), Some(25)])
            .unwrap(),
        update_for: rng.choice([0, 0, 1, 7, 40]).unwrap(),
        max_jump: rng.choice([None, None, Some(4), Some(60)]).unwrap(),
        per_key: rng.u32(..3) == 0,
        inputs: rng.choice([1, 1, 2, 5]).unwrap(),
    }
}

fn manager<A: WindowAssigner>(rules: Rules, assigner: A) -> WindowManager<Vec<usize>, u8, A> {
    let mut generator = rules
        .max_delay
        .map_or(WatermarkGenerator::unbounded(), |delay| {
            WatermarkGenerator::new(delay as u64)
        });
    if let Some(jump) = rules.max_jump {
        generator = generator.with_max_jump(jump as u64);
    }
    let mut manager =
        WindowManager::keyed(assigner, generator.clone()).with_update_for(rules.update_for as u64);
    manager.set_inputs(vec![generator; rules.inputs]);
    if rules.per_key {
        manager.with_watermark_per_key()
    } else {
        manager
    }
}

fn as_row(mut result: WindowResult<Vec<usize>, u8>) -> Row {
    result.value.sort();
    let WindowResult {
        window: Window { start, end },
        key,
        value: events,
        revision,
        ..
    } = result;
    let replaces = result
        .replaces
        .iter()
        .map(|old| (old.start, old.end))
        .collect();
    Row {
        end,
        start,
        key,
        events,
        revision,
        replaces,
    }
}

/// Leaves out each row that only repeats its window's last one, and takes it off later revisions.
fn without_repeats(mut rows: Vec<Row>) -> Vec<Row> {
    let mut written = BTreeMap::<_, (Vec<usize>, u64)>::new();
    rows.retain_mut(|row| {
        let (last, repeats) = written.entry((row.key, row.start, row.end)).or_default();
        let is_new = std::mem::replace(last, row.events.clone()) != row.events;
        *repeats += u64::from(!is_new);
        row.revision -= *repeats;
        is_new
    });
    rows
}

/// Does the same random things to a manager and to the model. Returns the number of rows.
fn compare<A: WindowAssigner + Clone>(
    seed: u64,
    rng: &mut Rng,
    rules: Rules,
    assigner: A,
) -> usize {
    let (mut ours, mut model) = (manager(rules, assigner.clone()), Model::new(rules));
    let (mut now, mut inputs, mut rows) = (rng.i64(-300..100), rules.inputs, Vec::new());
    let (pace, disorder, keys) = (
        rng.i64(1..6),
        rng.choice([1, 10, 50, 600]).unwrap(),
        rng.u8(1..4),
    );
    // Once a window that the jump guard distrusts has been flushed, an update of an earlier one may
    // open it again, although it has no new event.
    let may_repeat = rules.max_jump.is_some() && rules.update_for > 0;
    for step in 0..rng.usize(..300) {
        let context = format_args!("seed {seed}, step {step}, {rules:?}");
        now += if rng.u32(..60) == 0 {
            150
        } else {
            rng.i64(0..=pace)
        };
        let time = now - rng.i64(0..disorder) + if rng.u32(..50) == 0 { 400 } else { 0 };
        match rng.u32(..150) {
            0 => {
                ours.flush();
                model.flush();
            }
            1 => {
                ours.advance_watermark(Watermark::At(now - 20));
                model.raise(now - 20);
            }
            2 if inputs > 1 => {
                inputs -= 1;
                ours.set_input_state(inputs, InputState::Finished);
                model.finish_input(inputs);
            }
            3..=6 => {
                let saved = serde_json::to_value(ours.snapshot()).unwrap();
                ours = manager(rules, assigner.clone());
                ours.restore(saved).unwrap();
                (inputs..rules.inputs)
                    .for_each(|input| ours.set_input_state(input, InputState::Finished));
                model
                    .idle
                    .iter()
                    .for_each(|input| ours.set_input_state(*input, InputState::Idle));
            }
            20..=23 => {
                let input = rng.usize(..inputs);
                ours.set_input_state(input, InputState::Idle);
                model.set_idle(input, true);
                if model.idle.len() == inputs {
                    ours.pass_time(7);
                    model.pass_time(7);
                }
            }
            7..=10 if may_repeat => assert!(ours.count_open() >= model.open_windows(), "{context}"),
            7..=10 => assert_eq!(ours.count_open(), model.open_windows(), "{context}"),
            choice => {
                let (key, input) = (rng.u8(..keys), rng.usize(..inputs));
                if model.idle.contains(&input) {
                    ours.set_input_state(input, InputState::Active);
                    model.set_idle(input, false);
                }
                let caller_owns = choice < 16;
                let origin = if caller_owns {
                    Origin::Caller(Watermark::At(now - 9))
                } else {
                    Origin::Input(input)
                };
                let placed = ours
                    .insert(&key, time, origin, |events| events.push(step))
                    .unwrap();
                if caller_owns {
                    model.raise(now - 9);
                }
                assert_eq!(placed.watermark.time(), model.watermark(key), "{context}");
                let (taken, missed) = model.add(key, time, step);
                assert_eq!(
                    (placed.arrival == Arrival::OnTime, placed.partly_late),
                    (taken > 0, taken > 0 && missed > 0),
                    "{context}"
                );
                model.observe(key, time, (!caller_owns).then_some(input));
            }
        }
        // Results are not always taken at once, nor all of them.
        rows.extend(
            ours.drain_closed()
                .take(rng.choice([0, 1, usize::MAX]).unwrap())
                .map(as_row),
        );
    }
    ours.flush();
    model.flush();
    rows.extend(ours.drain_closed().map(as_row));
    if may_repeat {
        rows = without_repeats(rows);
    }
    let first_difference = rows
        .iter()
        .zip(&model.rows)
        .find(|(ours, theirs)| ours != theirs);
    assert_eq!(
        (first_difference, rows.len()),
        (None, model.rows.len()),
        "seed {seed}, {rules:?}"
    );
    rows.len()
}

#[test]
fn the_manager_does_what_the_naive_model_does() {
    let mut rows = 0;
    for seed in 0..1200 {
        let rng = &mut Rng::with_seed(seed);
        let rules = random_rules(rng);
        rows += match rules.shape {
            Shape::Days(_) => unreachable!("the library knows no zones"),
            Shape::Steps { size, step, offset } => {
                let steps = CumulativeWindowAssigner::new(size, step).unwrap();
                compare(seed, rng, rules, steps.with_offset(offset))
            }
            Shape::Session { gap } => {
                compare(seed, rng, rules, SessionWindowAssigner::new(gap).unwrap())
            }
            Shape::Fixed {
                size,
                slide,
                offset,
            } if size == slide => compare(
                seed,
                rng,
                rules,
                TumblingWindowAssigner::new(size)
                    .unwrap()
                    .with_offset(offset),
            ),
            Shape::Fixed {
                size,
                slide,
                offset,
            } => compare(
                seed,
                rng,
                rules,
                SlidingWindowAssigner::new(size, slide)
                    .unwrap()
                    .with_offset(offset),
            ),
        };
    }
    assert!(rows > 50_000, "{rows}");
}

#[test]
fn no_event_is_lost_at_the_ends_of_time() {
    fn check(assigner: impl WindowAssigner + Clone) {
        let times = [i64::MIN, i64::MIN + 1, -1, 0, i64::MAX - 1, i64::MAX];
        for (delay, update_for) in [(0, 0), (0, u64::MAX), (u64::MAX, 1)] {
            let mut manager = WindowManager::new(assigner.clone(), WatermarkGenerator::new(delay))
                .with_update_for(update_for);
            for time in times.into_iter().chain(times) {
                manager.add_event(time, time);
            }
            manager.flush();
            let kept: Vec<_> = manager
                .drain_closed()
                .flat_map(|closed| closed.value)
                .collect();
            assert!(times.iter().all(|time| kept.contains(time)), "{kept:?}");
        }
    }
    for size in [1, 7, i64::MAX] {
        check(
            TumblingWindowAssigner::new(size)
                .unwrap()
                .with_offset(i64::MIN),
        );
        check(
            SlidingWindowAssigner::new(size, size / 3 + 1)
                .unwrap()
                .with_offset(i64::MAX),
        );
        check(SessionWindowAssigner::new(size).unwrap());
        check(
            CumulativeWindowAssigner::new(size, size / 3 + 1)
                .unwrap()
                .with_offset(5),
        );
    }
}

thread_local!(static MERGES: Cell<u64> = const { Cell::new(0) });

#[derive(Clone, Default)]
struct Count(u64);

impl Accumulator for Count {
    fn merge(&mut self, later: &Self) {
        MERGES.set(MERGES.get() + 1);
        self.0 += later.0;
    }
}

#[test]
fn a_window_of_thousands_of_slices_costs_a_few_dozen_merges() {
    let mut manager = WindowManager::keyed(
        SlidingWindowAssigner::new(5_000, 1).unwrap(),
        WatermarkGenerator::new(0),
    );
    let mut updates = 0;
    for time in 0..10_000 {
        let update = |count: &mut Count| (count.0, updates) = (count.0 + 1, updates + 1);
        manager.insert(&(), time, Origin::Input(0), update).unwrap();
    }
    manager.flush();
    let counts: Vec<_> = manager
        .drain_closed()
        .map(|closed| closed.value.0)
        .collect();
    assert_eq!(
        (updates, counts.len(), counts.iter().sum()),
        (10_000, 14_999, 50_000_000u64)
    );
    assert!(MERGES.get() < 60 * 14_999, "{}", MERGES.get());
}

#[test]
fn what_is_held_follows_the_open_windows_not_the_events_or_keys() {
    let mut manager = WindowManager::keyed(
        SlidingWindowAssigner::new(10, 5).unwrap(),
        WatermarkGenerator::new(3),
    )
    .with_update_for(4);
    manager.set_max_open(20);
    for time in 0..20_000 {
        manager
            .insert(&time, time, Origin::Input(0), |events: &mut Vec<()>| {
                events.push(())
            })
            .unwrap();
        manager.drain_closed().for_each(drop);
    }
    assert!(serde_json::to_string(&manager.snapshot()).unwrap().len() < 5_000);
}

#[test]
fn a_distrusted_window_that_is_updated_after_a_flush_keeps_its_events() {
    let generator = WatermarkGenerator::new(0).with_max_jump(20);
    let mut manager =
        WindowManager::new(TumblingWindowAssigner::new(10).unwrap(), generator).with_update_for(5);
    let mut flushed = |times: &[i64]| {
        times
            .iter()
            .for_each(|&time| assert_eq!(manager.add_event(time, time), Arrival::OnTime));
        manager.flush();
        manager
            .drain_closed()
            .map(|closed| (closed.revision, closed.value))
            .collect::<Vec<_>>()
    };
    assert_eq!(flushed(&[1, 900]), [(0, vec![1]), (0, vec![900])]);
    assert_eq!(flushed(&[]), []);
    assert_eq!(flushed(&[901]), [(1, vec![900, 901])]);
}

#[test]
fn an_event_after_a_flush_is_in_all_its_distrusted_windows() {
    const DAY: i64 = 86_400;
    let generator = WatermarkGenerator::new(0).with_max_jump(3_600);
    let windows = SlidingWindowAssigner::new(60_000, 1_000).unwrap();
    let mut manager = WindowManager::new(windows, generator).with_update_for(60_000);
    let ahead = (0..60).flat_map(|n| [(DAY + n) * 1_000, 12]);
    for time in (0..12).chain(ahead) {
        manager.add_event(time, false);
    }
    manager.flush();
    manager.drain_closed().for_each(drop);
    manager.add_event((DAY + 30) * 1_000, true);
    manager.flush();
    let with_it = manager
        .drain_closed()
        .filter(|row| row.value.contains(&true));
    assert_eq!(with_it.count(), 60);
}

#[test]
fn time_passes_for_idle_inputs_and_for_each_key_on_its_own() {
    let rules = Rules {
        shape: Shape::Session { gap: 10 },
        max_delay: Some(2),
        update_for: 0,
        max_jump: None,
        per_key: false,
        inputs: 2,
    };
    // The events at 100 and 105 close when the newest time, or their key's, is 112 and 117.
    for (per_key, expected) in [
        (false, [vec![], vec![0], vec![1]]),
        (true, [vec![], vec![], vec![0, 1]]),
    ] {
        let mut manager = manager(
            Rules { per_key, ..rules },
            SessionWindowAssigner::new(10).unwrap(),
        );
        for (key, time) in [(0, 100), (1, 105)] {
            manager
                .insert(&key, time, Origin::Input(key.into()), |_| ())
                .unwrap();
        }
        manager.set_input_state(0, InputState::Idle);
        assert_eq!(manager.watermark_of(&1), Watermark::At(103));
        manager.set_input_state(1, InputState::Idle);
        let closed = [6, 1, 5].map(|ticks| {
            manager.pass_time(ticks);
            manager
                .drain_closed()
                .map(|closed| closed.key)
                .collect::<Vec<_>>()
        });
        assert_eq!(closed, expected);
    }
}

#[test]
fn ready_made_accumulators_merge_across_slices_and_sessions() {
    use accumulators::{Count, Max, Min, Sum};
    type Stats = (Count, Sum<i64>, Min<f64>, Max<f64>);

    let assigners: [Box<dyn WindowAssigner + Send>; 2] = [
        Box::new(SlidingWindowAssigner::new(10, 2).unwrap()),
        Box::new(SessionWindowAssigner::new(4).unwrap()),
    ];
    for assigner in assigners {
        let mut manager = WindowManager::keyed(assigner, WatermarkGenerator::unbounded());
        for (time, value) in [
            (0, f64::NAN),
            (6, -7.0),
            (1, -3.0),
            (6, -1.0),
            (3, f64::NAN),
        ] {
            let update = |(count, sum, min, max): &mut Stats| {
                count.add();
                sum.add(time);
                min.add(value);
                max.add(value);
            };
            manager.insert(&(), time, Origin::Input(0), update).unwrap();
        }
        manager.flush();
        let whole = manager
            .drain_closed()
            .find(|row| row.window == Window { start: 0, end: 10 });
        assert_eq!(
            whole.unwrap().value,
            (Count(5), Sum(16), Min(Some(-7.0)), Max(Some(-1.0)))
        );
    }
}

#[test]
fn a_watermark_per_key_has_the_delay_of_the_manager_not_of_the_input() {
    let windows = TumblingWindowAssigner::new(10).unwrap();
    let mut manager =
        WindowManager::new(windows, WatermarkGenerator::new(3)).with_watermark_per_key();
    manager.set_inputs(vec![WatermarkGenerator::new(50)]);
    manager.add_event(100, ());
    assert_eq!(manager.watermark_of(&()), Watermark::At(97));
}

#[test]
fn an_event_goes_where_the_assigner_says_even_if_that_window_misses_its_time() {
    struct Always(Window);

    impl WindowAssigner for Always {
        fn assign(&self, _: i64) -> Assignment {
            self.0.into()
        }
    }

    let window = Window { start: 0, end: 10 };
    let mut manager = WindowManager::new(Always(window), WatermarkGenerator::new(0));
    let arrivals = [25, 26].map(|time| manager.add_event(time, time));
    assert_eq!(arrivals, [Arrival::OnTime, Arrival::Late]);
    let rows = manager.drain_closed().map(|row| (row.window, row.value));
    assert!(rows.eq([(window, vec![25])]));
}

struct Numbered<'a>(&'a [(usize, u8, i64)]);

impl Batch<Vec<usize>, u8> for Numbered<'_> {
    fn key(&self, index: usize) -> impl std::hash::Hash + PartialEq<u8> + Into<u8> {
        self.0[index].1
    }

    fn update(&mut self, picks: &[Pick], lists: &mut [Vec<usize>]) {
        for pick in picks {
            lists[pick.accumulator as usize].push(self.0[pick.event as usize].0);
        }
    }
}

/// Returns how many events the batches have taken.
fn compare_with_batches(
    rules: Rules,
    assigner: impl WindowAssigner + Clone,
    rng: &mut Rng,
) -> usize {
    let (mut single, mut batched, mut taken) = (
        manager(rules, assigner.clone()),
        manager(rules, assigner),
        0,
    );
    let events: Vec<_> = (0..600)
        .map(|n| {
            (
                n,
                rng.u8(..4),
                n as i64 / 9 - rng.i64(0..8) + 99 * i64::from(rng.u8(..) == 0),
            )
        })
        .collect();
    for mut run in events.chunks(rng.usize(1..300)) {
        let input = rng.usize(..rules.inputs);
        let insert = |manager: &mut WindowManager<Vec<usize>, u8, _>,
                      (number, key, time): &(usize, u8, i64)| {
            manager
                .insert(key, *time, Origin::Input(input), |list| list.push(*number))
                .unwrap();
        };
        run.iter().for_each(|event| insert(&mut single, event));
        while !run.is_empty() {
            let times: Vec<_> = run.iter().map(|it| it.2).collect();
            let count = batched.insert_batch(input, &times, i64::MIN..i64::MAX, &mut Numbered(run));
            run.get(count)
                .into_iter()
                .for_each(|event| insert(&mut batched, event));
            (run, taken) = (run.get(count + 1..).unwrap_or_default(), taken + count);
        }
        assert_eq!(
            single.current_watermark(),
            batched.current_watermark(),
            "{rules:?}"
        );
        assert!(
            single.drain_closed().eq(batched.drain_closed()),
            "{rules:?}"
        );
    }
    assert_eq!(single.windows(), batched.windows(), "{rules:?}");
    taken
}

#[test]
fn batches_give_the_results_of_single_events() {
    let (mut rng, mut taken) = (Rng::with_seed(35), 0);
    for _ in 0..300 {
        let rules = random_rules(&mut rng);
        taken += match rules.shape {
            Shape::Fixed {
                size,
                slide,
                offset,
            } if size == slide => compare_with_batches(
                rules,
                TumblingWindowAssigner::new(size)
                    .unwrap()
                    .with_offset(offset),
                &mut rng,
            ),
            Shape::Fixed { size, slide, .. } => compare_with_batches(
                rules,
                SlidingWindowAssigner::new(size, slide).unwrap(),
                &mut rng,
            ),
            Shape::Steps { size, step, .. } => {
                let steps = CumulativeWindowAssigner::within(
                    TumblingWindowAssigner::new(size).unwrap(),
                    step,
                );
                compare_with_batches(rules, steps.unwrap(), &mut rng)
            }
            _ => compare_with_batches(rules, SessionWindowAssigner::new(3).unwrap(), &mut rng),
        };
    }
    assert!(taken > 20_000, "{taken}");
}
