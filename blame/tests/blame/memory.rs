//! Memory follows the number of accounts, not the length of the run.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use whyidle_blame::*;

use crate::support::script::*;

thread_local! {
    /// The bytes that this thread holds, and the most that it has held.
    static HELD: Cell<(isize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

fn count(bytes: isize) {
    let (held, peak) = HELD.get();
    HELD.set((held + bytes, peak.max(held + bytes)));
}

// SAFETY: all requests go unchanged to the system's allocator, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const KERNEL: Site = site(1, 1);

/// Runs `steps` steps of a millisecond. The last two thirds must need next to nothing beyond the first.
fn assert_flat(steps: u64, mut step: impl FnMut(&mut Script, u64)) -> Outcome {
    HELD.set((0, 0));
    let mut engine = Engine::new(Config { max_backlog: 2_000, ..Config::default() });
    let (mut script, mut early) = (Script::default(), 0);
    for index in 0..steps {
        step(&mut script, index);
        script.feed(&mut engine);
        engine.advance(Time((index + 1) * MS));
        if index == steps / 3 {
            early = HELD.get().1;
        }
    }
    let late = HELD.get().1;
    assert!(late <= early + early / 8, "grew from {early} to {late} bytes");
    lawful_outcome(&engine, steps * MS, &[])
}

#[test]
fn launches_and_waits() {
    let outcome = assert_flat(1_000, |script, step| {
        for at in (step * MS..(step + 1) * MS).step_by(10_000) {
            script.kernel(at, KERNEL, stream(1), at + US, at + 5 * US);
            script.sync(at + 2 * US, at + 6 * US, site(1, 2), stream(1));
        }
    });
    assert_eq!(outcome.total(Metric::GpuOps), 100_000);
}

#[test]
fn one_long_gap_with_500_sampled_threads() {
    let outcome = assert_flat(600, |script, step| {
        if step % 599 == 0 {
            script.kernel(step * MS, KERNEL, stream(1), step * MS, step * MS + 1);
        }
        let activity =
            |thread| if thread % 2 == 0 { Activity::BlockedWorking } else { Activity::BlockedWaiting };
        (0..500).for_each(|thread| {
            script.sample(step * MS + 1, site(thread, step as u32 % 3), MS, activity(thread))
        });
    });
    assert_eq!(outcome.total(Metric::GpuIdleUpstream), 599 * MS - 1);
}

#[test]
fn streams_markers_and_contexts_that_come_and_go() {
    assert_flat(100_000, |script, step| {
        let gpu_context = GpuContextId(step as u32 / 10);
        let [from, to] =
            [0, 1].map(|id| Stream { gpu_context, ..stream_on(0, step as u32 + id, StreamKind::Blocking) });
        script.kernel(step * MS, KERNEL, from, step * MS + US, step * MS + 2 * US);
        script.edge(step * MS, step, from, to);
    });
}

#[test]
fn threads_that_end_with_an_heir() {
    for launching in [true, false] {
        let outcome = assert_flat(10_000, |script, step| {
            let (at, here) = (step * MS, site(step as u32 + 10, 1));
            script.sample(at + US, here, MS, RUNNING);
            if launching || step == 0 {
                script.kernel(at + 2 * US, here, stream(1), at + 3 * US, at + 9 * US);
            }
            script.events.push(Event::ThreadEnded {
                at: Time(at + 5 * US),
                thread: here.thread,
                heir: Some(ThreadId(1)),
            });
        });
        assert_eq!(outcome.at(Metric::CpuTime, site(1, 1)), 10 * S);
    }
}

#[test]
fn a_hung_kernel() {
    let outcome = assert_flat(30_000, |script, step| {
        if step == 0 {
            script.launch(0, KERNEL, stream(1));
        }
        script.kernel(step * MS, site(2, 2), stream(2), step * MS, step * MS + US);
        script.wait(step * MS, (step + 1) * MS, site(1, 3), Target::Stream(stream(1)), WaitKind::Ongoing);
    });
    assert_eq!(outcome.at(Metric::CpuIdleCause, KERNEL), 30 * S);
}

#[test]
fn times_that_never_come() {
    let outcome = assert_flat(600, |script, step| {
        (0..1_000).for_each(|_| _ = script.launch(step * MS, KERNEL, stream(1)))
    });
    assert_eq!(outcome.total(Metric::GpuOps), 600_000);
    assert_eq!(outcome.doubts.untimed_ops + outcome.doubts.provisional_ops, 600_000);
    assert_eq!(outcome.devices[0].idle, Nanos(0));
}
