//! Where a run takes up each input.

use std::collections::HashSet;

use highwater::WatermarkGenerator;

use super::feed::Opened;
use super::mark::Mark;
use crate::diagnostics::console::Console;
use crate::io::frame::{Array, Place};
use crate::plan::Plan;
use crate::time::Timeline;

pub struct Start {
    pub opened: Opened,
    pub place: Place,
    pub time_field: Option<String>,
    pub timeline: Timeline,
    pub generator: WatermarkGenerator,
    /// How a pipe of this name began in the last run.
    pub pipe_head: Option<Mark>,
    /// It has not grown while another has, so it does not hold the watermark back.
    pub is_dormant: bool,
}

impl Start {
    pub fn fresh(opened: Opened, plan: &Plan) -> Self {
        let place = Place::start(Array::Possible);
        Self {
            opened,
            place,
            time_field: None,
            timeline: Timeline::default(),
            generator: plan.generator(),
            pipe_head: None,
            is_dormant: false,
        }
    }

    /// Overlapping patterns easily name a file twice, which gets a warning.
    pub fn all_fresh(opened: Vec<Opened>, plan: &Plan, console: &Console) -> Vec<Self> {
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
            .map(|opened| Self::fresh(opened, plan))
            .collect()
    }
}
