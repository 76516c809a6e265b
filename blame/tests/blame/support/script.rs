//! Writing a timeline by hand, and reading the answer.

use whyidle_blame::*;

use super::check;

pub const US: u64 = 1_000;
pub const MS: u64 = 1_000_000;
pub const S: u64 = 1_000_000_000;
pub const RUNNING: Activity = Activity::Running { starved: Nanos(0) };

pub const fn site(thread: u32, context: u32) -> Site {
    Site { thread: ThreadId(thread), context: ContextId(context) }
}

pub const fn stream_on(device: u16, id: u32, kind: StreamKind) -> Stream {
    let gpu_context = GpuContextId(device as u32);
    Stream {
        id: StreamId(id),
        label: StreamLabel(id as u16 % 8),
        gpu_context,
        device: DeviceId(device),
        kind,
    }
}

pub const fn stream(id: u32) -> Stream {
    stream_on(0, id, StreamKind::NonBlocking)
}

#[derive(Default)]
pub struct Script {
    pub events: Vec<Event>,
    ops: u64,
}

impl Script {
    pub fn submit(&mut self, at: u64, site: Site, stream: Stream, kind: OpKind) -> OpId {
        self.ops += 1;
        self.events.push(Event::Submit { at: Time(at), site, op: OpId(self.ops), stream, kind });
        OpId(self.ops)
    }

    pub fn ran(&mut self, op: OpId, start: u64, end: u64) -> OpId {
        self.events.push(Event::Ran { op, start: Time(start), end: Time(end), context: None });
        self.events.push(Event::Done { op });
        op
    }

    pub fn launch(&mut self, at: u64, site: Site, stream: Stream) -> OpId {
        self.submit(at, site, stream, OpKind::Async)
    }

    pub fn kernel(&mut self, at: u64, site: Site, stream: Stream, start: u64, end: u64) -> OpId {
        let op = self.launch(at, site, stream);
        self.ran(op, start, end)
    }

    pub fn wait(&mut self, entry: u64, exit: u64, site: Site, target: Target, kind: WaitKind) {
        self.events.push(Event::Wait { entry: Time(entry), exit: Time(exit), site, target, kind });
    }

    pub fn sync(&mut self, entry: u64, exit: u64, site: Site, stream: Stream) {
        self.wait(entry, exit, site, Target::Stream(stream), WaitKind::Finished);
    }

    pub fn edge(&mut self, at: u64, marker: u64, from: Stream, to: Stream) {
        self.events.push(Event::Record { at: Time(at), marker: MarkerId(marker), stream: from });
        self.events.push(Event::Follow { at: Time(at), marker: MarkerId(marker), stream: to });
    }

    pub fn sample(&mut self, at: u64, site: Site, weight: u64, activity: Activity) {
        self.events.push(Event::Sample { at: Time(at), site, weight: Nanos(weight), activity });
    }

    /// A sample in the middle of each millisecond.
    pub fn spend(&mut self, from: u64, to: u64, site: Site, activity: Activity) {
        (from..to).step_by(MS as usize).for_each(|at| self.sample(at + MS / 2, site, MS, activity));
    }

    /// Hands over what has been written so far.
    pub fn feed(&mut self, engine: &mut Engine) {
        self.events.drain(..).for_each(|event| engine.push(event));
    }

    pub fn outcome(&mut self, now: u64) -> Outcome {
        let mut engine = Engine::new(Config::default());
        self.feed(&mut engine);
        lawful_outcome(&engine, now, &[])
    }
}

pub fn lawful_outcome(engine: &Engine, now: u64, open: &[Event]) -> Outcome {
    let outcome = engine.outcome(Time(now), open);
    check::sums(&outcome);
    outcome
}

pub trait Amounts {
    fn sum(&self, metric: Metric, which: impl Fn(&Account) -> bool) -> u64;

    fn total(&self, metric: Metric) -> u64 {
        self.sum(metric, |_| true)
    }

    fn at(&self, metric: Metric, site: Site) -> u64 {
        self.sum(metric, |account| account.site == site && account.remark.is_none())
    }

    fn beneath(&self, metric: Metric, site: Site, remark: Remark) -> u64 {
        self.sum(metric, |account| account.site == site && account.remark == Some(remark))
    }
}

impl Amounts for Outcome {
    fn sum(&self, metric: Metric, which: impl Fn(&Account) -> bool) -> u64 {
        let chosen = self.charges.iter().filter(|charge| charge.metric == metric && which(&charge.account));
        chosen.map(|charge| charge.amount).sum()
    }
}

/// Busy, idle and unmeasured time.
pub fn usage(outcome: &Outcome, device: usize) -> [u64; 3] {
    let totals = outcome.devices[device];
    [totals.busy.0, totals.idle.0, totals.unmeasured.0]
}
