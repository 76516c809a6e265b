//! The samples within a device's open gap. Its feeder is not known until it ends, so all threads' are kept,
//! summed by site.

use std::collections::BTreeSet;
use std::mem::take;

use rustc_hash::FxHashMap;

use crate::heirs::Heirs;
use crate::order::Seq;
use crate::pools::{Sampled, Weights};
use crate::{Activity, Nanos, Site, ThreadId, Time};

/// For this many of a device's submitters, other threads' samples are matched with when it was blocked.
const FOLLOWED_FEEDERS: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    pub at: Time,
    pub site: Site,
    /// Wall time.
    pub weight: Nanos,
    pub activity: Activity,
}

impl Sample {
    fn working(&self) -> bool {
        matches!(self.activity, Activity::Running { .. } | Activity::BlockedWorking)
    }
}

/// The threads whose latest sample shows them working, and is recent.
#[derive(Clone, Default)]
pub(crate) struct Workers {
    until: FxHashMap<ThreadId, Time>,
    expiries: BTreeSet<(Time, ThreadId)>,
}

impl Workers {
    pub fn note(&mut self, sample: &Sample) {
        let thread = sample.site.thread;
        if let Some(until) = self.until.remove(&thread) {
            self.expiries.remove(&(until, thread));
        }
        while let Some(&(_, stale)) = self.expiries.first().filter(|(until, _)| *until <= sample.at) {
            self.expiries.pop_first();
            self.until.remove(&stale);
        }
        if sample.working() {
            // The next sample is due after one weight, give or take.
            let until = sample.at + sample.weight + Nanos(sample.weight.0 / 2);
            self.until.insert(thread, until);
            self.expiries.insert((until, thread));
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    /// Counts if the sampled thread turns out to be the feeder.
    Own { blocked: bool },
    /// Counts if another thread does.
    Upstream,
    /// The part of `Upstream` in which this thread was not blocked.
    Unawaited(ThreadId),
}

#[derive(Clone, Copy)]
struct Feeder {
    thread: ThreadId,
    /// Its latest sample within this gap shows it not blocked on others.
    active: bool,
}

#[derive(Clone, Default)]
pub(crate) struct GapSamples {
    /// Keyed also by the last submission before the sample, since a feeder answers only up to its call.
    weights: Weights<(Seq, Site, Role)>,
    last_submission: Seq,
    feeders: Vec<Feeder>,
}

impl GapSamples {
    /// `thread` has submitted an operation that may be the one to end a gap.
    pub fn submitted(&mut self, thread: ThreadId, seq: Seq) {
        self.last_submission = seq;
        if !self.feeders.iter().any(|feeder| feeder.thread == thread) {
            if self.feeders.len() == FOLLOWED_FEEDERS {
                self.feeders.remove(0);
            }
            self.feeders.push(Feeder { thread, active: false });
        }
    }

    pub fn add(&mut self, sample: &Sample, workers: &Workers) {
        let thread = sample.site.thread;
        let mut add = |role, weight| {
            *self.weights.entry((self.last_submission, sample.site, role)).or_default() += weight;
        };
        let blocked = sample.activity == Activity::BlockedWaiting;
        add(Role::Own { blocked }, sample.weight);
        if let Some(feeder) = self.feeders.iter_mut().find(|feeder| feeder.thread == thread) {
            feeder.active = !blocked;
        }
        if sample.working() {
            let others = || self.feeders.iter().filter(|feeder| feeder.thread != thread);
            // What a feeder did before the gap says nothing of what it does within it.
            let stale =
                others().filter(|feeder| !feeder.active && workers.until.contains_key(&feeder.thread));
            let share = Nanos(sample.weight.0 / (workers.until.len() - stale.count()).max(1) as u64);
            add(Role::Upstream, share);
            others()
                .filter(|feeder| feeder.active)
                .for_each(|feeder| add(Role::Unawaited(feeder.thread), share));
        }
    }

    pub fn clear(&mut self) {
        if !self.weights.is_empty() {
            self.weights = Weights::default();
            self.feeders.iter_mut().for_each(|feeder| feeder.active = false);
        }
    }

    /// The samples from before `feeder` submitted the operation `seq`.
    pub fn before(&self, feeder: ThreadId, seq: Seq) -> Option<Box<Sampled>> {
        if self.weights.is_empty() {
            return None;
        }
        let mut sampled = Box::<Sampled>::default();
        let earlier = || self.weights.iter().filter(|((after, ..), _)| *after < seq);
        for (&(_, site, role), &weight) in earlier() {
            match role {
                Role::Own { blocked } if site.thread == feeder => {
                    *sampled.own.entry(site.context).or_default() += weight;
                    sampled.blocked += if blocked { weight } else { Nanos(0) };
                }
                Role::Upstream if site.thread != feeder => {
                    *sampled.upstream.entry(site).or_default() += weight
                }
                _ => {}
            }
        }
        for ((_, site, _), &weight) in earlier().filter(|((.., role), _)| *role == Role::Unawaited(feeder)) {
            sampled.upstream.entry(*site).and_modify(|total| *total = *total - weight);
        }
        sampled.upstream.retain(|_, weight| weight.0 > 0);
        Some(sampled)
    }

    /// Folds away the threads that have an heir, unless they may yet end the gap.
    pub fn inherit(&mut self, heirs: &Heirs, may_feed: impl Fn(ThreadId) -> bool) {
        let gone = |thread| heirs.has_heir(thread) && !may_feed(thread);
        for ((after, site, role), weight) in take(&mut self.weights) {
            let site = match role {
                Role::Unawaited(feeder) if gone(feeder) => continue,
                _ if !gone(site.thread) => site,
                Role::Own { .. } => continue,
                _ => heirs.inherit(site),
            };
            *self.weights.entry((after, site, role)).or_default() += weight;
        }
    }
}
