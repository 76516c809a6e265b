//! Operations whose times are late, still to come or lost.

use whyidle_blame::Metric::*;
use whyidle_blame::*;

use crate::support::script::*;

const LONG: Site = site(1, 1);
const SHORT: Site = site(1, 2);
const SYNC: Site = site(1, 3);

fn open_wait(entry: u64, exit: u64) -> Event {
    let (target, kind) = (Target::Stream(stream(1)), WaitKind::Ongoing);
    Event::Wait { entry: Time(entry), exit: Time(exit), site: SYNC, target, kind }
}

/// An engine that has seen `SHORT` take 1 ms, from time 0.
fn primed() -> (Script, Engine) {
    let mut script = Script::default();
    script.kernel(0, SHORT, stream(1), 0, MS);
    (script, Engine::new(Config::default()))
}

#[test]
fn a_kernel_longer_than_the_delay_is_blamed_while_it_runs_and_exact_afterwards() {
    let (mut script, mut engine) = primed();
    let (long, behind) = (script.launch(S, LONG, stream(1)), script.launch(S, SHORT, stream(1)));
    script.feed(&mut engine);
    for second in 1..61 {
        engine.push(open_wait(second * S, (second + 1) * S));
        engine.advance(Time((second + 1) * S));
    }
    let meanwhile = lawful_outcome(&engine, 61 * S, &[]);
    assert_eq!([meanwhile.at(GpuTime, LONG), meanwhile.at(CpuIdleCause, LONG)], [60 * S, 60 * S]);
    let doubts = Doubts { provisional_ops: 2, provisional_time: Nanos(60 * S), ..Doubts::default() };
    assert_eq!(meanwhile.doubts, doubts);

    script.ran(long, S + 7 * US, 61 * S);
    script.ran(behind, 61 * S, 61 * S + MS);
    script.feed(&mut engine);
    let outcome = lawful_outcome(&engine, 70 * S, &[]);
    assert_eq!([outcome.at(GpuTime, LONG), outcome.at(CpuIdleCause, LONG)], [60 * S - 7 * US, 60 * S]);
    assert_eq!(usage(&outcome, 0), [60 * S + 2 * MS, S - MS, 0]);
    assert_eq!(outcome.doubts, Doubts::default());
}

#[test]
fn a_kernel_that_is_usually_short_is_still_blamed_when_it_hangs() {
    for hung_for in [S / 2, 5 * S, 3_600 * S] {
        let (mut script, mut engine) = primed();
        script.launch(S, SHORT, stream(1));
        script.feed(&mut engine);
        engine.advance(Time(S + 3 * MS));
        let outcome = lawful_outcome(&engine, S + hung_for, &[open_wait(S + 3 * MS, S + hung_for)]);
        assert_eq!(outcome.at(CpuIdleCause, SHORT), hung_for - 3 * MS);
        assert!(outcome.doubts.provisional_time.0 >= hung_for - 2 * MS);
    }
}

#[test]
fn recent_operations_get_their_usual_length_and_the_rest_is_unmeasured() {
    let (mut script, mut engine) = primed();
    (0..5).for_each(|_| _ = script.launch(S, SHORT, stream(1)));
    script.launch(S + 100 * MS, SHORT, stream(1));
    script.feed(&mut engine);
    let outcome = lawful_outcome(&engine, S + 500 * MS, &[]);
    assert_eq!([outcome.at(GpuTime, SHORT), outcome.at(GpuOps, SHORT)], [7 * MS, 7]);
    assert_eq!(usage(&outcome, 0), [7 * MS, S - MS, 494 * MS]);
    assert_eq!(
        outcome.doubts,
        Doubts { provisional_ops: 6, provisional_time: Nanos(6 * MS), ..Doubts::default() }
    );
}

#[test]
fn what_is_proved_finished_is_not_stretched() {
    let mut by_wait = Script::default();
    by_wait.launch(0, LONG, stream(1));
    by_wait.sync(MS, 5 * MS, SYNC, stream(1));
    let mut by_successor = Script::default();
    by_successor.launch(0, LONG, stream(1));
    by_successor.edge(MS, 1, stream(1), stream(2));
    by_successor.kernel(MS, SHORT, stream(2), 5 * MS, 6 * MS);
    for mut script in [by_wait, by_successor] {
        assert_eq!(script.outcome(100 * S).at(GpuTime, LONG), 5 * MS);
    }
}

#[test]
fn an_operation_without_times_makes_its_time_unmeasured() {
    let (mut script, _) = primed();
    let op = script.launch(2 * MS, LONG, stream(1));
    script.events.push(Event::Done { op });
    script.sync(3 * MS, 10 * MS, SYNC, stream(1));
    script.kernel(12 * MS, SHORT, stream(1), 12 * MS, 13 * MS);
    let outcome = script.outcome(S);
    assert_eq!(usage(&outcome, 0), [2 * MS, 3 * MS, 8 * MS]);
    assert_eq!(outcome.beneath(CpuIdleCause, SYNC, Remark::UnknownWork), 7 * MS);
    assert_eq!([outcome.at(GpuOps, LONG), outcome.at(GpuTime, LONG), outcome.doubts.untimed_ops], [1, 0, 1]);
}

#[test]
fn late_events_are_clamped_and_counted() {
    let (mut script, mut engine) = primed();
    script.sample(10 * MS, SYNC, MS, RUNNING);
    script.feed(&mut engine);
    engine.advance(Time(20 * MS));
    script.kernel(5 * MS, LONG, stream(1), 6 * MS, 12 * MS);
    script.sync(7 * MS, 12 * MS, SYNC, stream(1));
    script.sample(4 * MS, SYNC, MS, RUNNING);
    script.feed(&mut engine);
    let outcome = lawful_outcome(&engine, S, &[]);
    assert_eq!(outcome.doubts.late_events, 4);
    assert_eq!([GpuTime, CpuIdleCause].map(|metric| outcome.at(metric, LONG)), [6 * MS, 2 * MS]);
    assert_eq!(outcome.at(CpuTime, SYNC), 2 * MS);
}
