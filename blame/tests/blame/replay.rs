//! Replays of whole event streams, stored as MessagePack `Event`s back to back in the order they were pushed.
//!
//! The reference takes time that grows with the square of the operations: keep a recording to a few thousand.

use std::collections::BTreeSet;

use whyidle_blame::*;

use crate::support::program::{self, Traits};
use crate::support::script::{Amounts, MS};
use crate::support::{check, deliver, reference};

/// Operations that the recording leaves open are closed without times.
fn load(mut bytes: &[u8]) -> Vec<Event> {
    let mut events = Vec::new();
    let mut open = BTreeSet::new();
    while !bytes.is_empty() {
        let event = rmp_serde::from_read(&mut bytes).expect("a whole event");
        match event {
            Event::Submit { op, .. } => assert!(open.insert(op), "{op:?} is submitted twice"),
            Event::Done { op } => assert!(open.remove(&op), "{op:?} is not open"),
            _ => {}
        }
        events.push(event);
    }
    events.extend(open.into_iter().map(|op| Event::Done { op }));
    events
}

/// Checks the laws and the reference under several ways of delivery, and returns the outcome they share.
fn replay(recording: &[u8], config: Config) -> Outcome {
    let events = load(recording);
    let patient = Config { max_delay: Nanos(u64::MAX), max_backlog: usize::MAX, ..config };
    let outcome = deliver::in_batches(&events, usize::MAX, &patient);
    check::only_feeders_are_blamed(&events, &outcome);
    reference::assert_agrees(&events, &patient, deliver::end_of(&events), &outcome);
    for (batch, lag) in [(1, MS / 10), (64, 5 * MS), (1_000, 100 * MS)] {
        assert_eq!(deliver::in_batches(&events, batch, &patient), outcome);
        assert_eq!(deliver::in_batches(&deliver::delayed(&events, 1, lag), batch, &patient), outcome);
    }
    let hasty =
        deliver::in_batches(&deliver::delayed(&events, 1, MS), 16, &Config { max_backlog: 32, ..patient });
    assert_eq!(hasty.total(Metric::GpuTime), outcome.total(Metric::GpuTime));
    outcome
}

#[test]
fn a_generated_stream() {
    let events = program::generate(7, Traits { grid: 1, untimed: true, skewed: false, calls: 3_000 });
    let recording: Vec<u8> = events.iter().flat_map(|event| rmp_serde::to_vec(event).unwrap()).collect();
    let outcome = replay(&recording, program::config());
    for metric in
        [Metric::CpuIdle, Metric::GpuIdleCause, Metric::GpuIdleUpstream, Metric::GpuOverloadPotential]
    {
        assert!(outcome.total(metric) > 0, "the stream has no {}", metric.name());
    }
}

/// `tests/planted/driver/hidden_waits.c` under `--trace --gpu-clock cupti`, on an H200.
#[test]
fn hidden_waits_recorded_on_a_gpu() {
    let outcome = replay(include_bytes!("../recordings/hidden-waits.trace"), Config::default());
    assert_eq!(outcome.doubts, Doubts::default());
    // Frees, blocking and pageable copies, and polling loops: each kind of wait was planted as 60 ms.
    let planted = |charge: &&Charge| charge.metric == Metric::CpuIdle && charge.amount.abs_diff(60 * MS) < MS;
    assert!(outcome.charges.iter().filter(planted).count() == 8);
}

/// `tests/planted/driver/threads.c`, likewise.
#[test]
fn threads_recorded_on_a_gpu() {
    let outcome = replay(include_bytes!("../recordings/threads.trace"), Config::default());
    assert_eq!(outcome.doubts, Doubts::default());
    assert!(outcome.total(Metric::CpuIdle) >= 209 * MS);
}
