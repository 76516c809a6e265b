//! Times that may depend on host functions which have not returned yet.

use std::sync::{Arc, OnceLock};

use simulated::time::Time;

/// When a host function returned.
pub type HostReturn = Arc<OnceLock<Time>>;

/// The latest of a known time and of several "this long after that host function returns".
///
/// Scheduling only adds durations and takes maxima, and this form is closed under both. So work
/// behind a host function is scheduled at submission like any other, and needs no second pass.
#[derive(Clone, Default)]
pub struct Moment {
    known: Time,
    delays: Vec<(HostReturn, u64)>,
}

impl Moment {
    pub fn after(host: HostReturn) -> Moment {
        Moment { known: Time::default(), delays: vec![(host, 0)] }
    }

    pub fn plus(mut self, nanoseconds: u64) -> Moment {
        self.known = self.known.plus(nanoseconds);
        for (_, delay) in &mut self.delays {
            *delay = delay.saturating_add(nanoseconds);
        }
        self
    }

    pub fn no_sooner_than(mut self, time: Time) -> Moment {
        self.known = self.known.max(time);
        self
    }

    /// Becomes the later of the two.
    pub fn join(&mut self, other: &Moment) {
        self.known = self.known.max(other.known);
        for (host, delay) in &other.delays {
            match self.delays.iter_mut().find(|(ours, _)| Arc::ptr_eq(ours, host)) {
                Some((_, ours)) => *ours = (*ours).max(*delay),
                None => self.delays.push((host.clone(), *delay)),
            }
        }
        self.delays.retain(|(host, delay)| {
            host.get().inspect(|returned| self.known = self.known.max(returned.plus(*delay))).is_none()
        });
    }

    /// The time, once every host function before it has returned.
    pub fn time(&self) -> Option<Time> {
        self.delays
            .iter()
            .try_fold(self.known, |time, (host, delay)| Some(time.max(host.get()?.plus(*delay))))
    }

    pub fn has_come(&self, now: Time) -> bool {
        self.time().is_some_and(|time| time <= now)
    }
}
