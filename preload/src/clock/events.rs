//! The clock that needs only the driver: a CUDA event before and after each operation.

use std::collections::VecDeque;
use std::sync::Mutex;

use rustc_hash::FxHashMap;
use whyidle_blame::{StreamId, Time, WaitKind};

use super::anchor::Anchor;
use super::{Ticket, Timing};
use crate::cuda::Lane;
use crate::cuda::driver::{Context, Driver, Event, Status, fetch};
use crate::os::{self, lock};

/// Operations in flight past this many in one context go untimed.
const MAX_PAIRS: usize = 32 * 1024;
/// What a pair of events adds to the work between them, in nanoseconds.
const PAIR_OVERHEAD: u64 = 2_300;

#[derive(Clone, Copy)]
pub struct Pair {
    start: Event,
    end: Event,
}

struct Bracket {
    pair: Pair,
    ticket: Ticket,
    /// When the submitting call returned, and what that says about the operation.
    returned: Time,
    wait: WaitKind,
}

#[derive(Default)]
pub struct ContextEvents {
    /// Shared with the hooks, and never held across a call to the driver.
    pool: Mutex<Pool>,
    reader: Mutex<Reader>,
}

#[derive(Default)]
struct Pool {
    free: Vec<Pair>,
    made: usize,
    submitted: Vec<(StreamId, Bracket)>,
}

#[derive(Default)]
struct Reader {
    anchor: Option<Anchor>,
    /// A stream finishes in order, so only the head of each queue needs asking.
    queues: FxHashMap<StreamId, VecDeque<Bracket>>,
    context_is_gone: bool,
}

impl Pair {
    pub fn open(driver: &Driver, lane: Lane) -> Option<Self> {
        let pair = lane.context.events.take_pair(driver, lane.context.handle)?;
        // SAFETY: our event, on a stream that the program is about to use.
        if unsafe { driver.cuEventRecord(pair.start, lane.handle) }.ok().is_none() {
            pair.cancel(lane);
            return None;
        }
        Some(pair)
    }

    pub fn cancel(self, lane: Lane) {
        lock(&lane.context.events.pool).free.push(self);
    }

    pub fn close(self, driver: &Driver, lane: Lane, wait: WaitKind, ticket: Ticket) -> Option<Ticket> {
        let returned = os::now();
        // After a call that finished its work the stream is idle, and the program may rely on finding it so.
        // SAFETY: our event, on a stream that the program has just used.
        if wait != WaitKind::Finished && unsafe { driver.cuEventRecord(self.end, lane.handle) }.ok().is_none()
        {
            self.cancel(lane);
            return None;
        }
        lock(&lane.context.events.pool)
            .submitted
            .push((lane.stream.id, Bracket { pair: self, ticket, returned, wait }));
        Some(ticket)
    }
}

impl Bracket {
    fn span(&self, driver: &Driver, anchor: &Anchor) -> Result<(Time, Time), Status> {
        let end = if self.wait == WaitKind::Finished {
            self.returned
        } else {
            anchor.time_of(driver, self.pair.end)?
        };
        let mut start = anchor.time_of(driver, self.pair.start)?;
        if self.wait == WaitKind::Slot {
            // On an idle stream the first event also times the call, which may load a module.
            start = start.max(self.returned);
        }
        Ok((Time(start.0 + PAIR_OVERHEAD).min(end), end))
    }
}

impl ContextEvents {
    fn take_pair(&self, driver: &Driver, context: Context) -> Option<Pair> {
        let mut pool = lock(&self.pool);
        if let Some(pair) = pool.free.pop() {
            return Some(pair);
        }
        (pool.made < MAX_PAIRS).then(|| pool.made += 1)?;
        drop(pool);
        // SAFETY: the result is writable.
        let event = || fetch(|event| unsafe { driver.cuEventCreate(event, 0) });
        driver.within(context, || Some(Pair { start: event()?, end: event()? }))
    }

    fn take_submitted(&self, reader: &mut Reader) {
        for (stream, bracket) in std::mem::take(&mut lock(&self.pool).submitted) {
            reader.queues.entry(stream).or_default().push_back(bracket);
        }
    }

    /// The timings of all that has finished.
    pub(super) fn read(&self, driver: &Driver, context: Context) -> Vec<Timing> {
        let (mut timings, mut freed) = (Vec::new(), Vec::new());
        let reader = &mut *lock(&self.reader);
        self.take_submitted(reader);
        if reader.context_is_gone || reader.queues.is_empty() {
            return timings;
        }
        driver.within(context, || {
            reader.anchor = reader.anchor.take().or_else(|| Anchor::new(driver));
            let anchor = reader.anchor.as_mut()?;
            anchor.renew(driver).then_some(())?;
            reader.queues.retain(|_, queue| {
                while let Some(bracket) = queue.front() {
                    match bracket.span(driver, anchor) {
                        Err(Status::NOT_READY) => return true,
                        span => timings.push(Timing::of(bracket.ticket, span.ok())),
                    }
                    freed.extend(queue.pop_front().map(|bracket| bracket.pair));
                }
                false
            });
            Some(())
        });
        lock(&self.pool).free.append(&mut freed);
        timings
    }

    /// Keeps the reader off the context while `end` may destroy it, and our events with it.
    pub(super) fn around_end(&self, end: impl FnOnce() -> bool) -> Vec<Timing> {
        let reader = &mut *lock(&self.reader);
        if !end() {
            return Vec::new();
        }
        self.take_submitted(reader);
        *lock(&self.pool) = Pool::default();
        let abandoned = std::mem::replace(reader, Reader { context_is_gone: true, ..Reader::default() });
        abandoned.queues.into_values().flatten().map(|bracket| Timing::of(bracket.ticket, None)).collect()
    }
}
