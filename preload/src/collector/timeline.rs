//! The way into `blame`, which also keeps the events for `--trace`.

use whyidle_blame::{Config, Engine, Event, Outcome, Time};

pub struct Timeline {
    engine: Engine,
    /// The events since the last save, encoded.
    trace: Option<Vec<u8>>,
}

impl Timeline {
    pub fn new(trace: bool) -> Self {
        // The driver's queue holds about 1,020 entries, and under the event clock an operation takes three.
        let config = Config { full_queue: 256, ..Config::default() };
        Self { engine: Engine::new(config), trace: trace.then(Vec::new) }
    }

    #[inline]
    pub fn push(&mut self, event: Event) {
        if let Some(trace) = &mut self.trace {
            // Writing to a vector cannot fail.
            let _ = rmp_serde::encode::write(trace, &event);
        }
        self.engine.push(event);
    }

    pub fn advance(&mut self, watermark: Time) {
        self.engine.advance(watermark);
    }

    pub fn outcome(&self, now: Time, open: &[Event]) -> Outcome {
        self.engine.outcome(now, open)
    }

    pub fn take_trace(&mut self) -> Vec<u8> {
        self.trace.as_mut().map(std::mem::take).unwrap_or_default()
    }
}
