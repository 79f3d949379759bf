//! Requests and bytes for each page, with a late event and a restart in the middle of a window:
//! `cargo run --example keyed_restart`.

use std::error::Error;

use highwater::accumulators::{Count, Sum};
use highwater::{Arrival, Snapshot, TumblingWindowAssigner, WatermarkGenerator, WindowManager};
use serde::{Deserialize, Serialize};

type Totals = (Count, Sum<u64>);
type Traffic = WindowManager<Totals, String>;

/// What this program saves: how far it has read, and the open windows.
#[derive(Serialize, Deserialize)]
struct Checkpoint {
    requests_read: usize,
    windows: Snapshot<Totals, String>,
}

/// The page, time and bytes of each request.
const REQUESTS: [(&str, i64, u64); 7] = [
    ("/a", 5, 100),
    ("/b", 20, 50),
    ("/a", 65, 10),
    ("/a", 40, 200),
    ("/b", 75, 20),
    ("/b", 30, 999),
    ("/a", 80, 30),
];

pub fn main() -> Result<(), Box<dyn Error>> {
    let mut traffic = set_up()?;
    feed(&mut traffic, &REQUESTS[..5])?;
    let saved = serde_json::to_string(&Checkpoint {
        requests_read: 5,
        windows: traffic.to_snapshot(),
    })?;

    println!("restart");
    let checkpoint: Checkpoint = serde_json::from_str(&saved)?;
    let mut traffic = set_up()?;
    traffic.restore_snapshot(checkpoint.windows)?;
    // The watermark has been restored too, so the first minute stays closed.
    feed(&mut traffic, &REQUESTS[checkpoint.requests_read..])?;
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
        let placed = traffic.add_keyed(page, time, |(count, sum)| {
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
