//! The `highwater` binary: arguments in, one call, an exit code out.

mod aggregate;
mod cli;
mod clock;
mod decode;
mod diagnostics;
mod expression;
mod io;
mod json;
mod node;
mod pipe;
mod plan;
mod pool;
mod render;
mod run;
mod source;
mod state;
mod stream;
mod text;
mod time;
mod value;
mod write;

use std::process::ExitCode;
use std::time::UNIX_EPOCH;

use cli::{Cli, Command};

fn main() -> ExitCode {
    let cli = Cli::from_arguments();
    let done = |()| ExitCode::SUCCESS;
    let outcome = match cli.command {
        None => node::run(cli.node).map(done),
        Some(Command::Window(args)) => pipe::window::run(args, now),
        Some(Command::Describe(args)) => pipe::describe::run(args).map(done),
        Some(Command::Advise(args)) => pipe::advise::run(args, now),
        Some(Command::Sort(args)) => pipe::sort::run(args, now),
        Some(Command::Merge(args)) => pipe::merge::run(args).map(done),
        Some(Command::Completions { shell }) => cli::print_completions(shell).map(done),
    };
    outcome.unwrap_or_else(|error| {
        if error.is::<io::output::ReaderGone>() {
            return ExitCode::SUCCESS;
        }
        if let Some(diagnostics::Usage(mistake)) = error.downcast_ref() {
            diagnostics::console::say_lines(&format!("error: {mistake}"));
            return ExitCode::from(2);
        }
        let advice = match error
            .downcast_ref()
            .is_some_and(diagnostics::is_out_of_files)
        {
            true => "; raise the limit on open files with ulimit -n, or LimitNOFILE in a service",
            false => "",
        };
        diagnostics::console::say(format_args!("error: {error:#}{advice}"));
        ExitCode::FAILURE
    })
}

fn now() -> time::Time {
    time::Time(UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64)
}
