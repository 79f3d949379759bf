//! The three core types at work on ten events: `cargo run --example core_types`.

use highwater::{Error, TumblingWindowAssigner, WatermarkGenerator, WindowManager};

pub fn main() -> Result<(), Error> {
    // The assigner says which window a time belongs to.
    let assigner = TumblingWindowAssigner::new(10)?;
    // The generator keeps the watermark 5 ticks behind the newest event.
    let generator = WatermarkGenerator::new(5);
    // The manager holds each window until the watermark reaches its end.
    let mut manager = WindowManager::new(assigner, generator);

    for time in [2, 7, 12, 4, 15, 9, 18, 11, 26, 21] {
        let arrival = manager.add_event(time, time);
        println!(
            "{time}: {arrival:?}, watermark {}",
            manager.current_watermark()
        );
        for closed in manager.drain_closed() {
            let window = closed.window;
            println!(
                "closed [{}, {}): {:?}",
                window.start, window.end, closed.value
            );
        }
    }
    println!("late: {:?}", manager.late_events());
    Ok(())
}
