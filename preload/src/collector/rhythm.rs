//! Decides when a thread's samples need dithering.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use whyidle_blame::Nanos;

use crate::sampler::Sample;
use crate::sampler::dither::Dither;
use crate::thread::Shared;

/// A window of this many periods with samples from only a few places, or too few samples, is suspect.
const WINDOW: u64 = 16;
const FEW_PLACES: usize = 6;

#[derive(Default)]
pub struct Rhythm {
    window_began: Option<Nanos>,
    samples: u64,
    /// Distinct, and at most one more than a few.
    places: Vec<u64>,
    dither: Option<Dither>,
    tried: bool,
}

impl Rhythm {
    pub fn note(&mut self, sample: &Sample<'_>) {
        if !self.tried {
            self.samples += 1;
            // The leaf is left out, as its address wanders through a loop's body.
            let place = FxBuildHasher.hash_one((sample.stack.frames.get(1..), sample.phase.to_bits()));
            if self.places.len() <= FEW_PLACES && !self.places.contains(&place) {
                self.places.push(place);
            }
        }
    }

    pub fn judge(&mut self, thread: &Shared, cpu_time: Nanos, period: u64) {
        if (cpu_time - *self.window_began.get_or_insert(cpu_time)).0 < WINDOW * period {
            return;
        }
        if let Some(dither) = &self.dither {
            dither.vary(period, WINDOW, &thread.dither);
        } else if !self.tried && (self.places.len() <= FEW_PLACES || self.samples < WINDOW / 2) {
            (self.dither, self.tried) = (Dither::start(thread.tid, period, &thread.dither), true);
        }
        (self.window_began, self.samples) = (None, 0);
        self.places.clear();
    }

    /// The collector's thread is ending, and its descriptors with it.
    pub fn reset(&mut self, thread: &Shared) {
        std::mem::take(self).dither.into_iter().for_each(|dither| dither.stop(&thread.dither));
    }
}
