//! Requests and bytes for each page, with a late event and a restart in the middle of a window:
//! `cargo run --example keyed_restart`.

use std::error::Error;

use highwater::accumulators::{Count, Sum};
use highwater::{Arrival, Origin, TumblingWindowAssigner, WatermarkGenerator, WindowManager};

type Traffic = WindowManager<(Count, Sum<u64>), String>;

pub fn main() -> Result<(), Box<dyn Error>> {
    let mut traffic = set_up()?;
    feed(
        &mut traffic,
        &[
            ("/a", 5, 100),
            ("/b", 20, 50),
            ("/a", 65, 10),
            ("/a", 40, 200),
            ("/b", 75, 20),
        ],
    )?;
    let saved = serde_json::to_string(&traffic.snapshot())?;

    println!("restart");
    let mut traffic = set_up()?;
    traffic.restore(&mut serde_json::Deserializer::from_str(&saved))?;
    // The watermark has been restored too, so the first minute stays closed.
    feed(&mut traffic, &[("/b", 30, 999), ("/a", 80, 30)])?;
    traffic.flush();
    print_closed(&mut traffic);
    Ok(())
}

/// Windows of 60 seconds that wait 10 seconds for stragglers.
fn set_up() -> Result<Traffic, highwater::Error> {
    let minutes = TumblingWindowAssigner::new(60)?;
    Ok(WindowManager::keyed(minutes, WatermarkGenerator::new(10)))
}

fn feed(traffic: &mut Traffic, requests: &[(&str, i64, u64)]) -> Result<(), highwater::Error> {
    for &(page, time, bytes) in requests {
        let placed = traffic.insert(&page.to_owned(), time, Origin::Input(0), |(count, sum)| {
            count.add();
            sum.add(bytes);
        })?;
        if placed.arrival == Arrival::Late {
            println!("late: {page} at {time}, watermark {}", placed.watermark);
        }
        print_closed(traffic);
    }
    Ok(())
}

fn print_closed(traffic: &mut Traffic) {
    for row in traffic.drain_closed() {
        let (window, page, (Count(requests), Sum(bytes))) = (row.window, row.key, row.value);
        println!(
            "[{}, {}) {page}: requests {requests}, bytes {bytes}",
            window.start, window.end
        );
    }
}
