//! The engine's cost for each launch, fed as the collector feeds it: 200,000 launches a second, each
//! thread's calls in batches every 20 ms, and GPU times a quarter of a second later in no order.

use std::hint::black_box;
use std::time::{Duration, Instant};

use criterion::{Criterion, criterion_group, criterion_main};
use whyidle_blame::*;

const SPACING: u64 = 5_000;
const BATCH: u64 = 4_000;
const LAG_BATCHES: u64 = 12;

#[derive(Clone, Copy)]
struct Load {
    threads: u64,
    streams: u64,
    /// How many operations are queued.
    depth: u64,
    wait: Option<WaitKind>,
}

struct Feed {
    load: Load,
    engine: Engine,
    batch: u64,
    rng: fastrand::Rng,
    events: Vec<Event>,
}

impl Feed {
    fn new(load: Load) -> Self {
        let (engine, rng) = (Engine::new(Config::default()), fastrand::Rng::with_seed(1));
        let mut feed = Self { load, engine, batch: 0, rng, events: Vec::new() };
        (0..3 * LAG_BATCHES).for_each(|_| _ = feed.step());
        feed
    }

    fn write_calls(&mut self) {
        let Load { threads, streams, wait, .. } = self.load;
        for thread in 0..threads {
            let site =
                |context: u64| Site { thread: ThreadId(thread as u32), context: ContextId(context as u32) };
            for index in (self.batch * BATCH + thread..(self.batch + 1) * BATCH).step_by(threads as usize) {
                let (at, op, id) = (Time(index * SPACING), OpId(index), index % streams);
                let stream = Stream {
                    id: StreamId(id as u32),
                    label: StreamLabel(id as u16),
                    gpu_context: GpuContextId(0),
                    device: DeviceId(0),
                    kind: if streams == 1 { StreamKind::Legacy } else { StreamKind::NonBlocking },
                };
                let context = index / streams % 20;
                self.events.push(Event::Submit { at, site: site(context), op, stream, kind: OpKind::Async });
                if let Some(kind) = wait {
                    let target = if kind == WaitKind::Slot { Target::Op(op) } else { Target::Stream(stream) };
                    let exit = at + Nanos(threads * SPACING - 500);
                    self.events.push(Event::Wait {
                        entry: at,
                        exit,
                        site: site(100 + context),
                        target,
                        kind,
                    });
                }
            }
            for sample in 0..5 {
                let (weight, activity) = (Nanos(4_000_000), Activity::Running { starved: Nanos(0) });
                let at = Time(self.batch * BATCH * SPACING + sample * weight.0 + self.rng.u64(..weight.0));
                self.events.push(Event::Sample { at, site: site(200 + sample), weight, activity });
            }
        }
    }

    fn write_times(&mut self, batch: u64) {
        let mut indices: Vec<_> = (batch * BATCH..(batch + 1) * BATCH).collect();
        self.rng.shuffle(&mut indices);
        for index in indices {
            let start = Time((index + self.load.depth) * SPACING + 1_000);
            let end = start + Nanos(self.load.threads * self.rng.u64(2_000..3_000));
            self.events.push(Event::Ran { op: OpId(index), start, end, context: None });
            self.events.push(Event::Done { op: OpId(index) });
        }
    }

    /// The time that the engine takes over one batch.
    fn step(&mut self) -> Duration {
        self.write_calls();
        if let Some(batch) = self.batch.checked_sub(LAG_BATCHES) {
            self.write_times(batch);
        }
        self.batch += 1;
        let (watermark, start) = (self.now(), Instant::now());
        self.events.drain(..).for_each(|event| self.engine.push(event));
        self.engine.advance(watermark);
        start.elapsed()
    }

    fn now(&self) -> Time {
        Time(self.batch * BATCH * SPACING)
    }
}

fn engine(criterion: &mut Criterion) {
    let plain = Load { threads: 1, streams: 1, depth: 0, wait: None };
    let wide = Load { threads: 8, streams: 32, ..plain };
    let loads = [
        ("plain", plain),
        ("deep", Load { depth: 1_000, ..plain }),
        ("waits", Load { wait: Some(WaitKind::Finished), ..plain }),
        ("wide", wide),
        ("wide_waits", Load { wait: Some(WaitKind::Finished), ..wide }),
        ("wide_deep_waits", Load { depth: 1_000, wait: Some(WaitKind::Slot), ..wide }),
    ];
    for (name, load) in loads {
        let mut feed = Feed::new(load);
        criterion.bench_function(&format!("launch/{name}"), |bencher| {
            bencher.iter_custom(|launches| {
                let batches = launches.div_ceil(BATCH);
                let time: Duration = (0..batches).map(|_| feed.step()).sum();
                time.mul_f64(launches as f64 / (batches * BATCH) as f64)
            });
        });
        criterion.bench_function(&format!("outcome/{name}"), |bencher| {
            bencher.iter(|| black_box(feed.engine.outcome(feed.now(), &[])));
        });
    }
}

criterion_group!(benches, engine);
criterion_main!(benches);
