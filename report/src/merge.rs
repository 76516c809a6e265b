//! Reads a run one file at a time into one tree, so that memory follows the distinct contexts.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;
use std::path::Path;

use rustc_hash::FxHashMap;
use serde::Serialize;
use whyidle_blame::Metric;
use whyidle_profile::{
    Capture, Ending, Frame, GpuClock, MetricInfo, NodeId, Process, ProcessFiles, State, Threads, Tree, limits,
};

use crate::charges::{Account, Amount};
use crate::devices::Devices;
use crate::ranges::Ranges;
use crate::{MetricId, Run};

/// What remains of a process once its charges are merged.
#[derive(Clone, Debug, Serialize)]
pub struct ProcessInfo {
    pub host: String,
    pub pid: u32,
    pub parent_pid: u32,
    pub rank: Option<u32>,
    pub program: String,
    pub started_unix_ns: u64,
    pub elapsed_ns: u64,
    pub state: State,
    pub sample_rate_hz: u32,
    pub gpu_clock: Option<GpuClock>,
    pub capture: Capture,
    /// Many short-lived threads may count as one.
    pub threads: usize,
}

/// All that a run's files say apart from their charges.
#[derive(Debug, Default)]
pub struct Facts {
    /// In order of start.
    pub processes: Vec<ProcessInfo>,
    pub endings: Vec<Ending>,
    pub ranges: Ranges,
    pub quality: BTreeMap<String, Amount>,
    /// The processes' own notices, each once.
    pub notices: BTreeSet<String>,
    /// A sentence for each file that was left out.
    pub left_out: Vec<String>,
}

#[derive(Debug, Default)]
pub struct Merged {
    pub tree: Tree,
    /// Begins with [`Metric::ALL`].
    pub metrics: Vec<MetricInfo>,
    pub charges: FxHashMap<Account, Amount>,
    pub devices: Devices,
    pub facts: Facts,
    metric_ids: FxHashMap<String, MetricId>,
}

impl Merged {
    pub fn read(run: &Run) -> Merged {
        let mut merged = Merged::default();
        for metric in Metric::ALL {
            let (name, unit, meaning) = (metric.name().into(), metric.unit().into(), metric.meaning().into());
            merged.metric_id(MetricInfo { name, unit, meaning });
        }
        for files in &run.processes {
            match files.load_process() {
                Ok(process) => merged.add_process(files, process),
                Err(error) => merged.leave_out(&files.process_path(), error),
            }
        }
        for files in &run.endings {
            match files.load_ending() {
                Ok(ending) => merged.facts.endings.push(ending),
                Err(error) => merged.leave_out(&files.ending_path(), error),
            }
        }
        merged
    }

    fn add_process(&mut self, files: &ProcessFiles, process: Process) {
        let devices = self.devices.add(&process);
        let mut threads = self.add_threads(&files.process_path(), process.shared, &devices);
        let files = files.in_set(process.in_second_set);
        for number in BTreeSet::from_iter(process.thread_files) {
            let path = files.thread_path(number);
            match files.load_thread(number) {
                Ok(file) => threads += self.add_threads(&path, file, &devices),
                Err(error) => self.leave_out(&path, error),
            }
        }
        for (key, amount) in process.quality {
            *self.facts.quality.entry(key).or_default() += Amount(amount);
        }
        self.facts.ranges.add(process.ranges);
        self.facts.notices.extend(process.notices);
        self.facts.processes.push(ProcessInfo {
            host: process.host,
            pid: process.pid,
            parent_pid: process.parent_pid,
            rank: process.rank,
            program: process.program,
            started_unix_ns: process.started_unix_ns,
            elapsed_ns: process.elapsed_ns,
            state: process.state,
            sample_rate_hz: process.sample_rate_hz,
            gpu_clock: process.gpu_clock,
            capture: process.capture,
            threads,
        });
    }

    /// Returns how many threads were added. The loader has checked every index.
    fn add_threads(&mut self, path: &Path, file: Threads, devices: &FxHashMap<u16, u16>) -> usize {
        let held = self.tree.len().max(self.tree.frames().len()).max(self.charges.len());
        if held > limits::RUN_CONTEXTS {
            self.leave_out(path, format!("the run is past the limit of {} contexts", limits::RUN_CONTEXTS));
            return 0;
        }
        let metrics: Vec<_> = file.metrics.into_iter().map(|metric| self.metric_id(metric)).collect();
        let modules: Vec<_> = file.modules.into_iter().map(|module| self.tree.module(module)).collect();
        let renumber = |frame| match frame {
            Frame::Native { module, address } => Frame::Native { module: modules[module as usize], address },
            other => other,
        };
        let frames: Vec<_> = file.frames.into_iter().map(|frame| self.tree.frame(renumber(frame))).collect();
        let mut nodes: Vec<NodeId> = Vec::with_capacity(file.nodes.len());
        for node in file.nodes {
            let parent = node.parent.map(|parent| nodes[parent as usize]);
            nodes.push(self.tree.child(parent, frames[node.frame as usize]));
        }
        for row in file.threads.iter().flat_map(|thread| &thread.rows).filter(|row| row.amount > 0) {
            let account = Account {
                metric: metrics[row.metric as usize],
                node: nodes[row.node as usize].0,
                device: row.device.map(|ordinal| devices.get(&ordinal).copied().unwrap_or(ordinal)),
                stream: row.stream,
            };
            *self.charges.entry(account).or_default() += Amount(row.amount);
        }
        file.threads.len()
    }

    fn metric_id(&mut self, metric: MetricInfo) -> MetricId {
        *self.metric_ids.entry(metric.name.clone()).or_insert_with(|| {
            self.metrics.push(metric);
            MetricId(self.metrics.len() - 1)
        })
    }

    fn leave_out(&mut self, path: &Path, why: impl Display) {
        let name = path.file_name().unwrap_or_default().display();
        self.facts.left_out.push(format!("{name} is left out because {why}."));
    }
}
