//! Random programs, run on a model of the driver.

use std::collections::BTreeMap;

use fastrand::Rng;
use whyidle_blame::*;

use super::script::{Script, US, site, stream_on};

/// Threads up to this one call CUDA. Two more are only sampled.
const CALLERS: u32 = 4;
const HEIR: ThreadId = ThreadId(99);

#[derive(Clone, Copy)]
pub struct Traits {
    /// All times are multiples of this. A coarse grid makes many things happen at once.
    pub grid: u64,
    /// Some operations have no times.
    pub untimed: bool,
    /// Each device's clock is a little off, and operations overlap their successors.
    pub skewed: bool,
    pub calls: usize,
}

pub fn config() -> Config {
    Config { full_queue: 3, ..Config::default() }
}

struct Model {
    rng: Rng,
    traits: Traits,
    script: Script,
    streams: Vec<Stream>,
    drains: Vec<u64>,
    markers: BTreeMap<u64, u64>,
}

pub fn generate(seed: u64, traits: Traits) -> Vec<Event> {
    let mut rng = Rng::with_seed(seed);
    let kinds = [StreamKind::Legacy, StreamKind::Blocking, StreamKind::NonBlocking, StreamKind::Blocking];
    let (devices, each) = (rng.u16(1..=3), rng.usize(1..=4));
    let places = (0..devices).flat_map(|device| kinds[..each].iter().map(move |&kind| (device, kind)));
    let streams: Vec<_> = places.zip(0..).map(|((device, kind), id)| stream_on(device, id, kind)).collect();
    let drains = vec![0; streams.len()];
    let mut clocks = vec![100 * US; rng.usize(1..=CALLERS as usize)];
    let mut model =
        Model { rng, traits, script: Script::default(), streams, drains, markers: BTreeMap::new() };

    for _ in 0..traits.calls {
        let thread = (0..clocks.len()).min_by_key(|&thread| clocks[thread]).unwrap();
        let returned = model.call(thread as u32, clocks[thread]);
        let longest = if model.rng.u8(..12) == 0 { 3_000 } else { 120 };
        clocks[thread] = returned + model.span(longest);
    }
    let end = *clocks.iter().max().unwrap();
    for thread in 0..CALLERS + 2 {
        model.sample(thread, end);
        let heir = model.rng.bool().then_some(HEIR);
        let at = Time(clocks.get(thread as usize).map_or(end, |&last| last + 100 * US));
        model.script.events.push(Event::ThreadEnded { at, thread: ThreadId(thread), heir });
    }
    model.script.events
}

impl Model {
    /// Up to `most` microseconds.
    fn span(&mut self, most: u64) -> u64 {
        self.rng.u64(0..=most * US / self.traits.grid) * self.traits.grid
    }

    /// When a new action on `stream` could go ahead.
    fn ready(&self, stream: Stream) -> u64 {
        use StreamKind::{Blocking, Legacy};
        let tied = |other: &Stream| {
            let kinds = (stream.kind, other.kind);
            other.id == stream.id
                || other.device == stream.device && matches!(kinds, (Legacy, Blocking) | (Blocking, Legacy))
        };
        self.latest(tied)
    }

    fn latest(&self, which: impl Fn(&Stream) -> bool) -> u64 {
        let chosen = self.streams.iter().zip(&self.drains).filter(|(stream, _)| which(stream));
        chosen.map(|(_, &drain)| drain).max().unwrap()
    }

    /// Returns when the call does.
    fn call(&mut self, thread: u32, now: u64) -> u64 {
        let index = self.rng.usize(..self.streams.len());
        let (stream, at, marker) = (self.streams[index], Time(now), self.rng.u64(..3));
        let (here, ready) = (site(thread, self.rng.u32(..4)), self.ready(stream));
        let recorded = self.markers.get(&marker).copied().unwrap_or(0);
        let (target, kind, drained) = match self.rng.u8(..40) {
            0..=13 => {
                self.submit(now, here, index, OpKind::Async);
                return now;
            }
            14..=15 => {
                self.submit(now, here, index, OpKind::HostFunction);
                return now;
            }
            16..=20 => {
                self.drains[index] = ready;
                self.markers.insert(marker, ready);
                self.script.events.push(Event::Record { at, marker: MarkerId(marker), stream });
                return now;
            }
            21..=25 => {
                self.drains[index] = ready.max(recorded);
                self.script.events.push(Event::Follow { at, marker: MarkerId(marker), stream });
                return now;
            }
            26 => {
                let (start, length) = (now + self.span(50), self.span(200));
                let (start, end) = (Time(start), Time(start + length));
                self.script.events.push(match self.rng.u8(..5) {
                    0..2 => Event::Foreign { site: site(50, 0), device: stream.device, start, end },
                    2 => Event::Blind { start, end },
                    3 => Event::Paused { start, end },
                    _ => Event::Unseen { at },
                });
                return now;
            }
            27..=28 => {
                let op = self.submit(now, here, index, OpKind::Blocking);
                let (direction, bytes, inferred) = (Direction::DeviceToHost, 64, self.rng.bool());
                let stream = Some(stream);
                self.script.events.push(Event::Transfer { site: here, stream, direction, bytes, inferred });
                (Target::Op(op), WaitKind::Finished, self.drains[index])
            }
            29..=32 => {
                let op = self.submit(now, here, index, OpKind::Async);
                let kind = if self.rng.bool() { WaitKind::Slot } else { WaitKind::Possible };
                (Target::Op(op), kind, ready)
            }
            choice => {
                let kinds = [WaitKind::Finished, WaitKind::Finished, WaitKind::Ongoing, WaitKind::Possible];
                let kind = self.rng.choice(kinds).unwrap();
                match choice {
                    33..=35 => (Target::Stream(stream), kind, ready),
                    36..=37 => (Target::Marker(MarkerId(marker)), kind, recorded),
                    _ => {
                        let drained = self.latest(|other| other.device == stream.device);
                        (Target::GpuContext(stream.gpu_context), kind, drained)
                    }
                }
            }
        };
        let blocks = kind == WaitKind::Finished || self.rng.bool();
        let exit = if blocks { now.max(drained) + self.span(40) } else { now + self.span(100) };
        self.script.wait(now, exit, site(thread, 10 + here.context.0), target, kind);
        exit
    }

    fn submit(&mut self, now: u64, site: Site, index: usize, kind: OpKind) -> OpId {
        let op = self.script.submit(now, site, self.streams[index], kind);
        let mut start = now.max(self.ready(self.streams[index])) + self.span(30);
        let graph = kind == OpKind::Async && self.rng.u8(..8) == 0;
        let untimed = self.traits.untimed && self.rng.u8(..8) == 0;
        let (early, overlap) = match self.traits.skewed {
            true => ((u64::from(self.streams[index].device.0) + 1) * 12 * US, self.span(30)),
            false => (0, 0),
        };
        for part in 0..if graph { 3 } else { 1 } {
            let end = start + self.traits.grid + self.span(250);
            self.drains[index] = self.drains[index].max(end);
            if !untimed {
                let context = graph.then_some(ContextId(20 + part));
                let (start, end) = (Time(start - early), Time(end - early + overlap));
                self.script.events.push(Event::Ran { op, start, end, context });
            }
            start += self.span(250);
        }
        self.script.events.push(Event::Done { op });
        op
    }

    fn sample(&mut self, thread: u32, end: u64) {
        let mut at = 0;
        while at < end {
            let starved = Nanos(self.span(20));
            let activities = [
                Activity::Running { starved },
                Activity::Spinning { starved },
                Activity::BlockedWorking,
                Activity::BlockedWaiting,
            ];
            let (weight, activity) =
                (self.traits.grid + self.span(600), self.rng.choice(activities).unwrap());
            self.script.sample(at, site(thread, self.rng.u32(30..34)), weight, activity);
            at += weight;
        }
    }
}
