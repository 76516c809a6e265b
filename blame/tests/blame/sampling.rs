//! Shares that rest on samples, against planted answers.

use fastrand::Rng;
use whyidle_blame::Activity::{BlockedWaiting, BlockedWorking};
use whyidle_blame::Metric::*;
use whyidle_blame::*;

use crate::support::script::*;

const KERNEL: Site = site(1, 1);
const FIRST: Site = site(1, 2);
const SECOND: Site = site(1, 3);
const HOT: Site = site(1, 4);
const PERIOD: u64 = 4 * MS;

/// Threads in step with thread 1, which feeds the GPU. Each is sampled about every `PERIOD`.
struct Run {
    script: Script,
    rng: Rng,
    now: u64,
    next_samples: [u64; 5],
}

impl Run {
    fn new() -> Self {
        let mut run =
            Self { script: Script::default(), rng: Rng::with_seed(1), now: 0, next_samples: [0; 5] };
        run.launch(MS, &[]);
        run
    }

    fn pass(&mut self, length: u64, doing: &[(Site, Activity)]) {
        self.now += length;
        for (thread, next) in (0..).zip(&mut self.next_samples) {
            let doing = doing.iter().find(|(site, _)| site.thread.0 == thread);
            let (site, activity) = doing.copied().unwrap_or((site(thread, 0), BlockedWaiting));
            while *next < self.now {
                self.script.sample(*next, site, PERIOD, activity);
                *next += self.rng.u64(PERIOD * 9 / 10..=PERIOD * 11 / 10);
            }
        }
    }

    fn launch(&mut self, length: u64, doing: &[(Site, Activity)]) {
        self.script.kernel(self.now, KERNEL, stream(1), self.now, self.now + length);
        self.pass(length, doing);
    }

    fn outcome(mut self) -> Outcome {
        self.script.outcome(self.now)
    }
}

#[track_caller]
fn assert_shares<const N: usize>(outcome: &Outcome, metric: Metric, planted: [(Site, u64); N]) {
    let total: u64 = planted.iter().map(|&(_, amount)| amount).sum();
    for (site, amount) in planted {
        let got = outcome.at(metric, site);
        assert!(got.abs_diff(amount) <= total / 25, "{site:?}: {got}, not {amount} of {total}");
    }
}

#[test]
fn gaps_far_shorter_than_a_period_are_shared_without_bias() {
    let mut run = Run::new();
    for _ in 0..40_000 {
        run.pass(75 * US, &[(FIRST, RUNNING)]);
        run.pass(25 * US, &[(SECOND, BlockedWorking)]);
        run.launch(200 * US, &[(HOT, RUNNING)]);
    }
    let outcome = run.outcome();
    for metric in [GpuIdleCause, GpuOverloadPotential] {
        assert_shares(&outcome, metric, [(FIRST, 3 * S), (SECOND, S)]);
        assert_eq!([outcome.total(metric), outcome.at(metric, HOT)], [4 * S, 0]);
    }
}

#[test]
fn one_huge_gap_does_not_speak_for_many_tiny_ones() {
    for (tiny_gaps_are_sampled, remark) in [(true, None), (false, Some(Remark::Unsampled))] {
        let mut run = Run::new();
        run.pass(2 * S, &[(FIRST, RUNNING)]);
        if !tiny_gaps_are_sampled {
            run.next_samples.fill(u64::MAX);
        }
        for _ in 0..10_000 {
            run.launch(30 * US, &[(HOT, RUNNING)]);
            run.pass(20 * US, &[(SECOND, RUNNING)]);
        }
        run.launch(MS, &[]);
        let outcome = run.outcome();
        assert_eq!(outcome.at(GpuIdleCause, FIRST), 2 * S);
        assert_eq!(
            outcome.sum(GpuIdleCause, |account| account.site != FIRST && account.remark == remark),
            200 * MS
        );
    }
}

const QUEUE: (Site, Activity) = (site(1, 5), BlockedWaiting);
const DECODE: Site = site(2, 1);
const AUGMENT: Site = site(2, 2);
const READ: Site = site(3, 1);
const SPIN: (Site, Activity) = (site(4, 1), Activity::Spinning { starved: Nanos(0) });

#[test]
fn upstream_is_split_equally_among_those_working_while_the_feeder_is_blocked() {
    let mut run = Run::new();
    for _ in 0..20 {
        run.pass(100 * MS, &[(FIRST, RUNNING), (AUGMENT, RUNNING)]);
        run.pass(100 * MS, &[QUEUE, SPIN, (DECODE, RUNNING)]);
        run.pass(100 * MS, &[QUEUE, SPIN, (DECODE, RUNNING), (READ, BlockedWorking)]);
        run.launch(100 * MS, &[(AUGMENT, RUNNING)]);
    }
    let outcome = run.outcome();
    assert_shares(&outcome, GpuIdleUpstream, [(DECODE, 3 * S), (READ, S), (AUGMENT, 0)]);
    assert_eq!(outcome.total(GpuIdleUpstream), outcome.at(GpuIdleCause, QUEUE.0));
    assert_eq!(outcome.at(GpuIdleUpstream, SPIN.0), 0);
    assert_eq!(outcome.sum(GpuIdleCause, |account| account.site.thread != KERNEL.thread), 0);
}

#[test]
fn upstream_finds_the_thread_behind_a_launcher_in_short_gaps() {
    let mut run = Run::new();
    for _ in 0..40_000 {
        run.pass(75 * US, &[QUEUE, (DECODE, RUNNING)]);
        run.pass(25 * US, &[QUEUE, (AUGMENT, RUNNING)]);
        run.launch(200 * US, &[(HOT, RUNNING)]);
    }
    let outcome = run.outcome();
    assert_shares(&outcome, GpuIdleUpstream, [(DECODE, 3 * S), (AUGMENT, S)]);
    assert_eq!(outcome.total(GpuIdleUpstream), 4 * S);
}

#[test]
fn time_in_which_no_thread_works_is_not_upstream() {
    let mut run = Run::new();
    run.pass(S, &[QUEUE, (DECODE, RUNNING)]);
    run.pass(9 * S, &[QUEUE]);
    run.launch(MS, &[]);
    assert_shares(&run.outcome(), GpuIdleUpstream, [(DECODE, S)]);
}

#[test]
fn a_feeder_that_sleeps_has_nothing_upstream() {
    let mut run = Run::new();
    run.pass(S, &[(FIRST, BlockedWorking), (DECODE, RUNNING)]);
    run.launch(MS, &[]);
    let outcome = run.outcome();
    assert_eq!([outcome.at(GpuIdleCause, FIRST), outcome.total(GpuIdleUpstream)], [S, 0]);
}
