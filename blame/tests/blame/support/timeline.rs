//! A whole run laid out at once, with every dependency spelt out. It shares no code with the engine.

use std::collections::BTreeMap;

use whyidle_blame::*;

use super::deliver::begins;

/// Whether each operation is in the set.
#[derive(Clone, Default)]
pub struct Set(Vec<u64>);

impl Set {
    pub fn has(&self, op: usize) -> bool {
        self.0.get(op / 64).is_some_and(|word| word >> (op % 64) & 1 == 1)
    }

    fn with(mut self, op: usize) -> Self {
        self.0.resize(self.0.len().max(op / 64 + 1), 0);
        self.0[op / 64] |= 1 << (op % 64);
        self
    }

    fn union(mut self, other: &Self) -> Self {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        self.0.iter_mut().zip(&other.0).for_each(|(word, more)| *word |= more);
        self
    }
}

#[derive(Clone, Copy)]
pub struct Part {
    pub start: u64,
    pub end: u64,
    pub account: Account,
}

pub struct Op {
    pub index: usize,
    pub id: OpId,
    pub at: u64,
    pub account: Account,
    pub stream: Stream,
    pub kind: OpKind,
    pub after: Set,
    pub timed: bool,
    /// Without times: the stretch from being free to being proved finished, if there is one.
    pub parts: Vec<Part>,
    pub end: u64,
}

impl Op {
    pub fn on_device(&self) -> bool {
        self.kind != OpKind::HostFunction
    }

    pub fn start(&self) -> u64 {
        self.parts.iter().map(|part| part.start).min().unwrap_or(self.end)
    }
}

pub struct Wait {
    pub entry: u64,
    pub exit: u64,
    pub site: Site,
    pub kind: WaitKind,
    pub target: Target,
    pub on: Set,
    /// With `Target::Op`: all the work of that operation's GPU context.
    pub in_context: Set,
    /// How many operations were submitted before it.
    pub submitted: usize,
}

pub struct Timeline {
    /// The events that have a time on the CPU, in order.
    pub calls: Vec<Event>,
    pub ops: Vec<Op>,
    pub waits: Vec<Wait>,
}

/// What a new action on `stream` comes after.
fn after(tails: &BTreeMap<StreamId, (Stream, Set)>, stream: Stream) -> Set {
    use StreamKind::{Blocking, Legacy};
    let tied = |other: &Stream| {
        other.id == stream.id
            || other.gpu_context == stream.gpu_context
                && matches!((stream.kind, other.kind), (Legacy, Blocking) | (Blocking, Legacy))
    };
    tails.values().filter(|(other, _)| tied(other)).fold(Set::default(), |all, (_, set)| all.union(set))
}

impl Timeline {
    pub fn new(events: &[Event], config: &Config, now: u64) -> Self {
        let mut calls: Vec<_> = events.iter().filter(|event| begins(event).is_some()).copied().collect();
        calls.sort_by_key(begins);
        let mut timeline = Self { calls, ops: Vec::new(), waits: Vec::new() };
        timeline.link();
        timeline.add_times(events, config);
        timeline.presume_times(now);
        timeline
    }

    fn link(&mut self) {
        let mut tails = BTreeMap::new();
        let mut markers = BTreeMap::<MarkerId, Set>::new();
        for &call in &self.calls {
            match call {
                Event::Submit { at, site, op: id, stream, kind } => {
                    let (index, after) = (self.ops.len(), after(&tails, stream));
                    tails.insert(stream.id, (stream, after.clone().with(index)));
                    let account = Account {
                        site,
                        remark: None,
                        device: Some(stream.device),
                        stream: Some(stream.label),
                    };
                    let (at, timed, parts, end) = (at.0, false, Vec::new(), 0);
                    self.ops.push(Op { index, id, at, account, stream, kind, after, timed, parts, end });
                }
                Event::Record { marker, stream, .. } => {
                    markers.insert(marker, after(&tails, stream));
                    tails.insert(stream.id, (stream, markers[&marker].clone()));
                }
                Event::Follow { marker, stream, .. } => {
                    let set = after(&tails, stream).union(markers.entry(marker).or_default());
                    tails.insert(stream.id, (stream, set));
                }
                Event::Wait { entry, exit, site, target, kind } => {
                    let all_in = |context| {
                        let within = tails.values().filter(|(stream, _)| stream.gpu_context == context);
                        within.fold(Set::default(), |all, (_, set)| all.union(set))
                    };
                    let mut in_context = Set::default();
                    let on = match target {
                        Target::Stream(stream) if stream.kind == StreamKind::Blocking => {
                            after(&tails, Stream { kind: StreamKind::NonBlocking, ..stream })
                        }
                        Target::Stream(stream) => after(&tails, stream),
                        Target::Marker(marker) => markers.get(&marker).cloned().unwrap_or_default(),
                        Target::GpuContext(context) => all_in(context),
                        Target::Op(id) => {
                            let op =
                                self.ops.iter().rfind(|op| op.id == id).expect("a wait follows its Submit");
                            in_context = all_in(op.stream.gpu_context);
                            op.after.clone().with(op.index)
                        }
                    };
                    let submitted = self.ops.len();
                    self.waits.push(Wait {
                        entry: entry.0,
                        exit: exit.0,
                        site,
                        kind,
                        target,
                        on,
                        in_context,
                        submitted,
                    });
                }
                _ => {}
            }
        }
    }

    fn add_times(&mut self, events: &[Event], config: &Config) {
        let indices: BTreeMap<_, _> = self.ops.iter().map(|op| (op.id, op.index)).collect();
        for &event in events {
            let Event::Ran { op, start, end, context } = event else { continue };
            let op = &mut self.ops[indices[&op]];
            let shift = op.at.saturating_sub(start.0).min(config.clock_slack.0);
            let site = Site { context: context.unwrap_or(op.account.site.context), ..op.account.site };
            let (start, end) = (op.at.max(start.0 + shift), op.at.max(end.0 + shift));
            op.parts.push(Part { start, end, account: Account { site, ..op.account } });
            (op.timed, op.end) = (true, op.end.max(end));
        }
    }

    fn presume_times(&mut self, now: u64) {
        for index in 0..self.ops.len() {
            let op = &self.ops[index];
            if op.timed {
                continue;
            }
            let starts = self.ops.iter().filter(|later| later.timed && later.after.has(index)).map(Op::start);
            let waits =
                self.waits.iter().filter(|wait| wait.kind == WaitKind::Finished && wait.on.has(index));
            let end = starts.chain(waits.map(|wait| wait.exit)).fold(now, u64::min);
            let start = self.among(&op.after).map(|earlier| earlier.end).fold(op.at, u64::max);
            let op = &mut self.ops[index];
            op.end = end;
            op.parts.extend((start < end).then_some(Part { start, end, account: op.account }));
        }
    }

    pub fn among<'a>(&'a self, set: &'a Set) -> impl Iterator<Item = &'a Op> {
        self.ops.iter().filter(|op| set.has(op.index))
    }
}
