//! Where a run takes up each input.

use std::collections::HashSet;

use highwater::WatermarkGenerator;

use super::feed::Opened;
use super::source::Progress;
use crate::diagnostics::console::Console;
use crate::stream::Stream;

pub struct Start {
    pub opened: Opened,
    pub progress: Progress,
    pub generator: WatermarkGenerator,
    /// It has not grown while another has, so it does not hold the watermark back.
    pub is_dormant: bool,
}

/// New text of a followed log, all within one of its files.
pub struct Stretch {
    pub opened: Opened,
    pub progress: Progress,
    /// The file is not going to grow, so a last line without its newline is whole.
    pub takes_last_line: bool,
}

impl Start {
    pub fn fresh(opened: Opened, stream: &Stream) -> Self {
        Self {
            opened,
            progress: Progress::default(),
            generator: stream.new_generator(),
            is_dormant: false,
        }
    }

    /// Overlapping patterns easily name a file twice, which gets a warning.
    pub fn all_fresh(opened: Vec<Opened>, stream: &Stream, console: &Console) -> Vec<Self> {
        let mut seen = HashSet::new();
        for Opened { name, .. } in opened
            .iter()
            .filter(|input| input.file.is_some() && !seen.insert(input.identity()))
        {
            console.warn(format_args!(
                "{name} is named twice, so its events count twice"
            ));
        }
        opened
            .into_iter()
            .map(|opened| Self::fresh(opened, stream))
            .collect()
    }
}
