//! A pseudo-terminal, for what the binary does only when a person is watching.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Command;
use std::thread;

use rustix::fs::{Mode, OFlags, open};
use rustix::io::{Errno, FdFlags, fcntl_setfd};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{Winsize, tcsetwinsize};

use crate::helpers::binary::{Run, command, words};

/// `highwater ARGS` in the environment of a colour terminal.
pub fn terminal_command(args: &str) -> Command {
    let mut command = command(&words(args));

    command.env("TERM", "xterm-256color");
    command
}

/// Runs `command` to its end on `input`, with standard output and standard error on one terminal
/// that is `columns` wide. All that it shows is in the run's `stdout`, with `\n` as the line end.
pub fn run_on_terminal(mut command: Command, columns: u16, input: impl AsRef<[u8]>) -> Run {
    let (mut screen, device) = open_terminal(columns);
    command.stdout(device.try_clone().unwrap()).stderr(device);
    let mut child = command.spawn().unwrap();
    // The screen ends only when every copy of the device is closed, and the command holds two.
    drop(command);

    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    let mut shown = Vec::new();
    thread::scope(|scope| {
        scope.spawn(move || stdin.write_all(input).ok());
        // Linux reports that end as an I/O error.
        if let Err(error) = screen.read_to_end(&mut shown) {
            assert_eq!(Errno::from_io_error(&error), Some(Errno::IO));
        }
    });
    Run {
        code: child.wait().unwrap().code(),
        stdout: String::from_utf8(shown).unwrap().replace("\r\n", "\n"),
        stderr: String::new(),
    }
}

/// The side from which the test reads, and the side to which the program writes.
pub fn open_terminal(columns: u16) -> (File, File) {
    let screen = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    fcntl_setfd(&screen, FdFlags::CLOEXEC).unwrap();
    grantpt(&screen).unwrap();
    unlockpt(&screen).unwrap();
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let device = open(ptsname(&screen, []).unwrap(), flags, Mode::empty()).unwrap();
    let size = Winsize {
        ws_row: 24,
        ws_col: columns,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    tcsetwinsize(&device, size).unwrap();
    (screen.into(), device.into())
}
