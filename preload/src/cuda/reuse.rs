//! Under the event clock, a short kernel that is launched all the time from deep stacks has only a random
//! share of them captured. The other launches take the last one drawn, which is equally likely to be any, so
//! each line gets its due on average. Counts by kernel stay exact.

use whyidle_blame::Time;
use whyidle_blame::estimate::KindId;

use crate::os::{self, MICROSECOND};
use crate::record::StackId;

/// One launch in this many is captured.
const DRAW: u8 = 16;
/// A kind's first launches are all captured, so that rare ones are exact.
const ALWAYS_FIRST: u16 = 64;
/// Shallower stacks cost too little to bother.
const DEEP_FRAMES: usize = 24;
/// A launch after a lull may end a long gap, and has time to spare.
const LULL: u64 = 100 * MICROSECOND;

#[derive(Clone, Copy, Default)]
struct Drawn {
    launches: u16,
    stack: Option<StackId>,
}

pub struct StackReuse {
    by_kind: Vec<Drawn>,
    /// By stack id.
    deep: Vec<bool>,
    /// Of the thread's latest submission.
    pub last_return: Time,
    random: fastrand::Rng,
}

pub enum Verdict {
    /// `at` is the time now, to save reading it again.
    Reuse { stack: StackId, at: Time },
    /// Capture it, and offer it for reuse.
    Draw,
    /// Capture it, but it was not chosen at random and so stands only for itself.
    Capture,
}

impl StackReuse {
    pub fn new() -> Self {
        let random = fastrand::Rng::with_seed(!os::now().0);
        Self { by_kind: Vec::new(), deep: Vec::new(), last_return: Time(0), random }
    }

    /// Ids start again from zero when the remembered stacks are forgotten.
    pub fn defined(&mut self, id: StackId, frames: usize) {
        if id.0 == 0 {
            self.by_kind.clear();
        }
        self.deep.resize(id.0 as usize, false);
        self.deep.push(frames >= DEEP_FRAMES);
    }

    #[inline]
    pub fn judge(&mut self, kind: KindId, now: impl FnOnce() -> Time) -> Verdict {
        let Some(&Drawn { launches: ALWAYS_FIRST, stack: Some(stack) }) =
            self.by_kind.get(usize::from(kind.0))
        else {
            return Verdict::Draw;
        };
        let at = now();
        if os::between(self.last_return, at) > LULL {
            Verdict::Capture
        } else if self.random.u8(..DRAW) == 0 {
            Verdict::Draw
        } else {
            Verdict::Reuse { stack, at }
        }
    }

    pub fn offer(&mut self, kind: KindId, stack: StackId) {
        let index = usize::from(kind.0);
        self.by_kind.resize(self.by_kind.len().max(index + 1), Drawn::default());
        let drawn = &mut self.by_kind[index];
        drawn.launches = (drawn.launches + 1).min(ALWAYS_FIRST);
        // Once a kind's stacks are reused, shallow ones must be too, or the deep would be favoured.
        drawn.stack =
            (drawn.stack.is_some() || self.deep.get(stack.0 as usize) == Some(&true)).then_some(stack);
    }
}
