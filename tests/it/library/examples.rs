//! Runs the programs in `examples/` and checks what they print.

use std::cell::RefCell;

thread_local!(static PRINTED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

/// Takes the place of the standard macro in the modules below.
macro_rules! println {
    ($($arguments:tt)*) => {
        super::PRINTED.with_borrow_mut(|lines| lines.push(format!($($arguments)*)))
    };
}

#[path = "../../../examples/core_types.rs"]
mod core_types;
#[path = "../../../examples/keyed_restart.rs"]
mod keyed_restart;

#[test]
fn core_types_closes_two_windows_and_finds_one_late_event() {
    core_types::main().unwrap();
    let expected = [
        "2: OnTime, watermark -3",
        "7: OnTime, watermark 2",
        "12: OnTime, watermark 7",
        "4: OnTime, watermark 7",
        "15: OnTime, watermark 10",
        "closed [0, 10): [2, 7, 4]",
        "9: Late, watermark 10",
        "18: OnTime, watermark 13",
        "11: OnTime, watermark 13",
        "26: OnTime, watermark 21",
        "closed [10, 20): [12, 15, 18, 11]",
        "21: OnTime, watermark 21",
        "late: [9]",
    ];
    assert_eq!(PRINTED.take(), expected);
}

#[test]
fn keyed_restart_keeps_its_open_windows_and_its_watermark() {
    keyed_restart::main().unwrap();
    let expected = [
        "[0, 60) /a: requests 2, bytes 300",
        "[0, 60) /b: requests 1, bytes 50",
        "restart",
        "late: /b at 30, watermark 65",
        "[60, 120) /a: requests 2, bytes 40",
        "[60, 120) /b: requests 1, bytes 20",
    ];
    assert_eq!(PRINTED.take(), expected);
}
