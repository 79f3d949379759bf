//! `--follow` counts each line once, whatever rotation and kills do.

use std::fs::{self, File};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;

use crate::helpers::compression::gzip;
use crate::helpers::follower::assert_calm;
use crate::helpers::input_formats::{self, Format};
use crate::helpers::scratch::{OUTPUTS, Scratch};
use crate::helpers::workload::{self, ticks};

const COUNT: &str = "window --size 1m --max-delay 0s --state state -o out";

/// Rotates `app.log` step by step, as logrotate does.
struct Rotator<'a> {
    dir: &'a Scratch,
    is_dated: bool,
    /// The extension of each rotated file, oldest first.
    extensions: Vec<&'static str>,
}

impl Rotator<'_> {
    fn name(&self, index: usize, count: usize) -> String {
        let extension = self.extensions[index];
        match self.is_dated {
            true => format!("app.log-{}{extension}", 20_240_000 + index),
            false => format!("app.log.{}{extension}", count - index),
        }
    }

    fn rotate(&mut self, rng: &mut Rng) {
        let (dir, last) = (self.dir, self.extensions.len());
        for index in 0..last {
            dir.rename(&self.name(index, last), &self.name(index, last + 1));
        }
        self.extensions.push("");
        let name = self.name(last, last + 1);
        if rng.bool() {
            dir.rename("app.log", &name);
        } else {
            write_slowly(dir, &name, &fs::read(dir.path("app.log")).unwrap(), rng);
            dir.write("app.log", "");
        }
        if rng.bool() {
            let packed = format!("{name}.gz");
            write_slowly(dir, &packed, &gzip(fs::read(dir.path(&name)).unwrap()), rng);
            let time = dir.path(&name).metadata().unwrap().modified().unwrap();
            File::open(dir.path(&packed))
                .unwrap()
                .set_modified(time)
                .unwrap();
            fs::remove_file(dir.path(&name)).unwrap();
            self.extensions[last] = ".gz";
        }
    }
}

/// Adds the bytes in two parts, so that a follower may see the first alone.
fn write_slowly(dir: &Scratch, name: &str, bytes: &[u8], rng: &mut Rng) {
    let (first, second) = bytes.split_at(rng.usize(..=bytes.len()));
    for part in [first, second] {
        dir.append(name, part);
        thread::sleep(Duration::from_micros(rng.u64(..4000)));
    }
}

fn ends_as_one_calm_run(seed: u64) {
    let (mut rng, dir) = (Rng::with_seed(seed), Scratch::new());
    let (options, header, lines): (_, _, Vec<_>) = if seed.is_multiple_of(2) {
        let options = rng.choice(workload::jobs()).unwrap();
        let log = workload::log(&mut rng, 600, &options);
        (
            options,
            String::new(),
            log.split_inclusive('\n').map(String::from).collect(),
        )
    } else {
        let (csv, events) = (Format::Table(','), input_formats::events(&mut rng, 600));
        (
            input_formats::JOB.into(),
            csv.header(),
            events.iter().map(|it| csv.line(it)).collect(),
        )
    };
    let job = format!("window {options} {OUTPUTS} --state state");
    let start = || dir.follow(&format!("{job} {}", dir.logs()));
    let mut rotator = Rotator {
        dir: &dir,
        is_dated: rng.bool(),
        extensions: Vec::new(),
    };

    let (last, all_but_last) = lines.split_last().unwrap();
    let (mut follower, mut rest) = (Some(start()), all_but_last);
    dir.wait_for_save(0);
    dir.append("app.log", &header);
    while !rest.is_empty() {
        let some = rest.split_off(..rng.usize(..25).min(rest.len())).unwrap();
        write_slowly(&dir, "app.log", some.concat().as_bytes(), &mut rng);
        while rng.u8(..3) == 0 {
            rotator.rotate(&mut rng);
            dir.append("app.log", &header);
        }
        if rng.u8(..6) == 0 {
            match follower.take() {
                Some(mut live) => {
                    live.child.kill().unwrap();
                    assert_calm(&live.finish().stderr);
                }
                None => follower = Some(start()),
            }
        }
    }
    // Once it has counted a line that no other has seen, the last follower listens for signals.
    drop(follower);
    dir.append("app.log", last);
    let follower = start();
    dir.wait_for_save(lines.len());
    assert_calm(&follower.stop().stderr);
    dir.run(&format!("{job} --flush {}", dir.logs())).exits(0);
    dir.assert_same_outputs(&Scratch::after_one_run(
        &options,
        &(header + &lines.concat()),
    ));
}

/// `HIGHWATER_SEEDS` asks for more than a few.
#[test]
fn random_writes_rotations_and_kills_end_as_one_calm_run() {
    let seeds = std::env::var("HIGHWATER_SEEDS").map_or(6, |count| count.parse().unwrap());
    thread::scope(|scope| {
        for first in 0..6 {
            scope.spawn(move || {
                for seed in (first..seeds).step_by(6) {
                    let thread = thread::Builder::new().name(format!("seed {seed}"));
                    thread
                        .spawn(move || ends_as_one_calm_run(seed))
                        .unwrap()
                        .join()
                        .unwrap();
                }
            });
        }
    });
}

#[test]
fn files_with_equal_times_are_read_in_the_order_of_their_names() {
    let dir = Scratch::new();
    for (age, first) in (1..=40).rev().zip((0..).step_by(60)) {
        let name = format!("app.log.{age}");
        dir.write(&name, ticks(first..first + 60));
        File::open(dir.path(&name))
            .unwrap()
            .set_modified(UNIX_EPOCH)
            .unwrap();
    }
    for end in [2401, 2402] {
        dir.append("app.log", ticks(end - 1..end));
        let live = dir.follow(&format!("{COUNT} {}", dir.logs()));
        dir.wait_for_save(end as usize);
        assert_calm(&live.stop().stderr);
    }
    assert_eq!(dir.read("out").matches("\"count\":60}").count(), 40);
}

#[test]
#[ignore = "slow"]
fn slow_a_copy_that_lacks_the_last_lines_read_is_never_counted() {
    let dir = Scratch::with("app.log", ticks(0..10));
    let live = dir.follow(&format!("{COUNT} app.log"));
    dir.wait_for_save(10);
    live.stop();
    dir.write("app.log-20240000", ticks(0..8));
    dir.write("app.log", "");
    let live = dir.follow(&format!("{COUNT} app.log"));
    for second in 10..32 {
        dir.write(
            &format!("app.log-202400{second}"),
            ticks(second..second + 1),
        );
        dir.wait_for_save(second as usize + 1);
    }
    assert_calm(&live.stop().stderr);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "slow"]
fn slow_open_files_and_the_state_do_not_grow_with_rotations() {
    let dir = Scratch::new();
    let live = dir.follow(&format!("{COUNT} app.log"));
    dir.wait_for_save(0);
    let open_files = || {
        fs::read_dir(format!("/proc/{}/fd", live.child.id()))
            .unwrap()
            .count()
    };
    let mut second = 0;
    let mut state_after = |rotations| {
        // What is still to be read is remembered, so the state is measured once it has caught up.
        for burst in [rotations, 1, 1] {
            // Each file is remembered until it is deleted, as all but the newest are here.
            let newest = format!("app.log-{}", 20_240_000 + second - 1);
            for name in dir.logs().split(' ').filter(|name| *name != newest) {
                fs::remove_file(dir.path(name)).ok();
            }
            for _ in 0..burst {
                dir.write("app.log", ticks(second..second + 1));
                dir.rename("app.log", &format!("app.log-{}", 20_240_000 + second));
                second += 1;
                thread::sleep(Duration::from_millis(1));
            }
            dir.wait_for_save(second as usize);
        }
        crate::helpers::binary::wait_until("few files are open", || open_files() <= 16);
        dir.read("state/state").len()
    };
    let (early, late) = (state_after(30), state_after(500));
    assert!(late < early * 3 / 2, "{early} bytes became {late}");
    assert_calm(&live.stop().stderr);
}
