//! When a call counts as having waited, and for how long.

use whyidle_blame::Metric::*;
use whyidle_blame::*;

use crate::support::script::*;

const KERNEL: Site = site(1, 1);
const OWN: Site = site(1, 2);
const CALL: Site = site(1, 3);

/// A call from 1 ms to `exit`, behind a kernel that ends at 20 ms.
fn behind_a_kernel(kind: WaitKind, exit: u64) -> Outcome {
    let mut script = Script::default();
    script.kernel(0, KERNEL, stream(1), 0, 20 * MS);
    script.wait(MS, exit, CALL, Target::Stream(stream(1)), kind);
    script.outcome(S)
}

#[test]
fn waking_up_is_not_waiting() {
    assert_eq!(behind_a_kernel(WaitKind::Finished, 23 * MS).total(CpuIdle), 19 * MS);
}

#[test]
fn a_free_waited_only_if_the_work_finished_within_it() {
    assert_eq!(behind_a_kernel(WaitKind::Possible, 21 * MS).at(CpuIdleCause, KERNEL), 19 * MS);
    assert_eq!(behind_a_kernel(WaitKind::Possible, 20 * MS - 10 * US).total(CpuIdle), 19 * MS - 10 * US);
    assert_eq!(behind_a_kernel(WaitKind::Possible, 19 * MS).total(CpuIdle), 0);
}

#[test]
fn polling_that_outlasts_the_known_work_waits_for_unknown_work() {
    let outcome = behind_a_kernel(WaitKind::Ongoing, 23 * MS);
    assert_eq!(outcome.at(CpuIdleCause, KERNEL), 19 * MS);
    assert_eq!(outcome.beneath(CpuIdleCause, CALL, Remark::UnknownWork), 3 * MS);
}

#[test]
fn a_wait_for_unattributed_work_is_a_wait_for_unknown_work() {
    let mut script = Script::default();
    script.events.push(Event::Foreign {
        site: site(9, 9),
        device: DeviceId(0),
        start: Time(0),
        end: Time(5 * MS),
    });
    script.sync(MS, 6 * MS, CALL, stream(1));
    assert_eq!(script.outcome(S).beneath(CpuIdleCause, CALL, Remark::UnknownWork), 4 * MS);
}

#[test]
fn a_blocking_copy_waits_on_itself_and_leaves_no_room_for_overlap() {
    let mut script = Script::default();
    let copy = script.submit(0, OWN, stream(1), OpKind::Blocking);
    script.ran(copy, MS, 4 * MS);
    script.wait(0, 5 * MS, CALL, Target::Op(copy), WaitKind::Finished);
    script.kernel(9 * MS, KERNEL, stream(1), 9 * MS, 10 * MS);
    let outcome = script.outcome(S);
    assert_eq!([outcome.at(CpuIdleCause, OWN), outcome.total(GpuOverloadPotential)], [4 * MS, 0]);
}

/// A launch from 1 ms to `exit`, behind `queued` kernels of 10 ms.
fn slow_launch(queued: u64, exit: u64) -> u64 {
    let mut script = Script::default();
    for index in 0..queued {
        script.kernel(0, KERNEL, stream(1), index * 10 * MS, (index + 1) * 10 * MS);
    }
    let own = script.kernel(MS, OWN, stream(1), queued * 10 * MS + MS, queued * 10 * MS + 2 * MS);
    script.wait(MS, exit, CALL, Target::Op(own), WaitKind::Slot);
    let outcome = script.outcome(100 * S);
    assert_eq!(outcome.at(CpuIdleCause, KERNEL), outcome.total(CpuIdle));
    outcome.total(CpuIdle)
}

#[test]
fn a_launch_on_a_full_queue_waits_only_for_a_slot() {
    assert_eq!(slow_launch(256, 25 * MS), 19 * MS);
    assert_eq!(slow_launch(256, 8 * MS), 7 * MS);
    assert_eq!(slow_launch(255, 25 * MS), 0);
    assert_eq!(slow_launch(1, 25 * MS), 9 * MS);
    assert_eq!(slow_launch(0, 25 * MS), 0);
    assert_eq!(slow_launch(256, MS + 10 * US), 10 * US);
}

#[test]
fn a_kernel_that_seems_to_end_just_after_its_wait_leaves_no_room_for_overlap() {
    let mut script = Script::default();
    script.kernel(0, KERNEL, stream(1), 0, 5 * MS + 10 * US);
    script.sync(MS, 5 * MS, CALL, stream(1));
    script.kernel(15 * MS, KERNEL, stream(1), 15 * MS, 16 * MS);
    assert_eq!(script.outcome(S).total(GpuOverloadPotential), 0);
}
