//! The one clock of the simulation.

use std::time::Duration;

/// Nanoseconds on `CLOCK_MONOTONIC`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Time(pub u64);

impl Time {
    /// The end of a hung kernel, or of an operation whose times are not known yet.
    pub const NEVER: Time = Time(u64::MAX);

    pub fn now() -> Time {
        let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `now` is a valid timespec to write to.
        unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut now) };
        Time(now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64)
    }

    pub fn plus(self, nanoseconds: u64) -> Time {
        Time(self.0.saturating_add(nanoseconds))
    }

    /// How long until this time, unless it has come.
    pub fn remaining(self) -> Option<Duration> {
        self.0.checked_sub(Time::now().0).map(Duration::from_nanos)
    }
}
