//! The engine's entry points. It charges nothing yet.

use crate::{Config, Event, Outcome, Time};

pub struct Engine {}

impl Engine {
    pub fn new(_config: Config) -> Self {
        Self {}
    }

    pub fn push(&mut self, _event: Event) {}

    pub fn advance(&mut self, _watermark: Time) {}

    pub fn outcome(&self, _now: Time, _open: &[Event]) -> Outcome {
        Outcome::default()
    }
}
