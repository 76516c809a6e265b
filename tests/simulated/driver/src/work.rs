//! What can be put in a stream or a graph, and when it starts and ends.

use simulated::time::Time;
use simulated::tracing::{Kind, Operation, Origin};

use crate::call::Call;
use crate::copy::Transfer;
use crate::error::Result;
use crate::event::{Event, Mark};
use crate::graph::Plan;
use crate::handle::Handle;
use crate::host::HostFunction;
use crate::kernel::Launch;
use crate::memset::Fill;
use crate::moment::Moment;
use crate::stream::Stream;
use crate::trace::Scheduled;

/// From a submission to the start of its work on an idle stream.
const LATENCY_NS: u64 = 5000;
/// Between an operation and the one that it waited for.
const GAP_NS: u64 = 500;
const SHORTEST_NS: u64 = 500;
/// About as fast as `memmove`, which does the real work meanwhile.
const BYTES_PER_NS: u64 = 4;

#[derive(Clone)]
pub enum Work {
    Kernel(Launch),
    Copy(Box<Transfer>),
    Memset(Fill),
    Host(HostFunction),
    Child(Plan),
    Empty,
    Wait(Handle<Event>),
    Record(Handle<Event>),
}

impl Work {
    /// `CUgraphNodeType`.
    pub fn node_type(&self) -> u32 {
        match self {
            Work::Kernel(_) => 0,
            Work::Copy(_) => 1,
            Work::Memset(_) => 2,
            Work::Host(_) => 3,
            Work::Child(_) => 4,
            Work::Empty => 5,
            Work::Wait(_) => 6,
            Work::Record(_) => 7,
        }
    }
}

/// What all the work of one submission has in common.
#[derive(Clone, Copy)]
pub struct Submission {
    pub time: Time,
    pub origin: Origin,
}

impl Submission {
    pub fn start(&self, ready: Moment) -> Moment {
        ready.plus(GAP_NS).no_sooner_than(self.time.plus(LATENCY_NS))
    }
}

impl Call<'_> {
    /// Queues work in a live stream and returns its end, unless a capture takes it.
    pub fn submit(&mut self, stream: Handle<Stream>, work: Work) -> Result<Option<Moment>> {
        if let Some(frontier) = self.state.streams[stream].capturing.clone() {
            return self.state.capture_work(stream, frontier, work).and(Ok(None));
        }
        let submission = self.submission(stream);
        let end = self.schedule(&work, self.state.backlog(stream), submission);
        self.state.extend_backlog(stream, &end);
        if !matches!(work, Work::Record(_) | Work::Wait(_)) {
            self.take_slot(stream, end.clone(), submission.time);
        }
        Ok(Some(end))
    }

    pub fn submission(&self, stream: Handle<Stream>) -> Submission {
        let stream = &self.state.streams[stream];
        let context = &self.state.contexts[stream.context];
        let (device, correlation) = (context.device, self.correlation.unwrap_or(0));
        let origin =
            Origin { device, context: context.id, stream: stream.id, correlation, graph: 0, node: 0 };
        Submission { time: Time::now(), origin }
    }

    /// Returns the end of work whose predecessors are done at `ready`.
    pub fn schedule(&mut self, work: &Work, mut ready: Moment, submission: Submission) -> Moment {
        let start = submission.start(ready.clone());
        let (kind, duration) = match work {
            Work::Kernel(launch) => (launch.kind(), launch.duration),
            Work::Copy(transfer) => {
                self.move_bytes(transfer, &start, submission.origin.graph != 0);
                (transfer.kind(), transfer.bytes() / BYTES_PER_NS)
            }
            &Work::Memset(fill) => {
                self.touch_memory(&start, Box::new(move || fill.apply()));
                (fill.kind(), fill.bytes() / BYTES_PER_NS)
            }
            Work::Host(function) => return self.queue_host_function(start, function.clone()),
            Work::Child(plan) => return self.schedule_plan(plan, &ready, submission),
            Work::Empty => return ready,
            Work::Wait(event) => {
                if let Ok(Event { mark: Mark::At(moment), .. }) = self.state.events.get(*event) {
                    ready.join(moment);
                }
                return ready;
            }
            Work::Record(event) => {
                let moment = ready.no_sooner_than(submission.time.plus(LATENCY_NS));
                if let Ok(event) = self.state.events.get_mut(*event) {
                    event.mark = Mark::At(moment.clone());
                }
                return moment;
            }
        };
        let end = start.clone().plus(duration.max(SHORTEST_NS));
        self.trace(kind, submission.origin, start, &end);
        end
    }

    pub fn trace(&mut self, kind: Kind, origin: Origin, start: Moment, end: &Moment) {
        if self.correlation.is_some() {
            self.later.traces.push(Scheduled {
                operation: Operation { kind, origin },
                start,
                end: end.clone(),
            });
        }
    }
}
