//! A whole run in memory, merged and named.

use std::path::PathBuf;

use whyidle_blame::Metric;
use whyidle_profile::{GpuClock, MetricInfo};

use crate::charges::{Account, Amount, tally};
use crate::contexts::{Contexts, Site};
use crate::devices::Device;
use crate::label::Origin;
use crate::merge::{Facts, Merged, ProcessInfo};
use crate::symbols::{self, Names};
use crate::{Error, Run, account};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Keep only what is charged to this device.
    pub device: Option<u16>,
    /// Keep only what is charged to this stream.
    pub stream: Option<u16>,
    /// Further places to look for debug files.
    pub debug_directories: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MetricId(pub(crate) usize);

impl From<Metric> for MetricId {
    fn from(metric: Metric) -> Self {
        MetricId(metric as usize)
    }
}

#[derive(Debug)]
pub struct Profile {
    pub(crate) directory: PathBuf,
    pub(crate) contexts: Contexts,
    pub(crate) metrics: Vec<MetricInfo>,
    pub(crate) devices: Vec<Device>,
    pub(crate) facts: Facts,
    pub(crate) naming_problems: Vec<String>,
    /// The device and stream that were asked for, in words.
    pub(crate) selection: Option<String>,
    /// In order of account.
    charges: Vec<(Account, Amount)>,
}

impl Profile {
    /// Names that had to be looked up are saved in the run directory, if it can be written to.
    pub fn read(run: &Run, options: &Options) -> Result<Profile, Error> {
        let Merged { mut tree, metrics, charges, devices, facts, .. } = Merged::read(run);
        let directory = run.directory.clone();
        if facts.processes.is_empty() {
            return Err(match facts.left_out.into_iter().next() {
                Some(problem) => Error::Unreadable { path: directory, problem },
                None if run.endings.is_empty() && run.processes.is_empty() => Error::Empty(directory),
                None => Error::NoProfile(directory),
            });
        }
        let charges = facts.ranges.hoist(&mut tree, charges);
        let ((contexts, renumbered), naming_problems) = symbols::workers()?.install(|| {
            let names = Names::resolve(&tree, &directory, &options.debug_directories);
            (Contexts::name(&tree, &names), names.problems)
        });

        let allows = |wanted: Option<u16>, actual| wanted.is_none() || wanted == actual;
        let mut charges: Vec<_> = (charges.into_iter())
            .filter(|(account, _)| {
                allows(options.device, account.device) && allows(options.stream, account.stream)
            })
            .map(|(account, amount)| (Account { node: renumbered[account.node as usize], ..account }, amount))
            .collect();
        charges.sort_unstable();
        let mut devices = devices.into_list();
        devices.retain(|device| allows(options.device, Some(device.device)));
        let selection = match (options.device, options.stream) {
            (Some(device), Some(stream)) => Some(format!("stream {stream} of device {device}")),
            (Some(device), None) => Some(format!("device {device}")),
            (None, stream) => stream.map(|stream| format!("stream {stream}")),
        };
        if let Some(selection) = selection.clone().filter(|_| charges.is_empty()) {
            return Err(Error::NothingSelected(selection));
        }
        Ok(Profile { directory, contexts, metrics, devices, facts, naming_problems, selection, charges })
    }

    /// A metric by its name, in any case and with dashes or underscores.
    pub fn metric(&self, name: &str) -> Result<MetricId, Error> {
        let plain = |name: &str| name.trim().to_lowercase().replace(['-', ' '], "_");
        let found = self.metrics.iter().position(|metric| plain(&metric.name) == plain(name));
        found.map(MetricId).ok_or_else(|| {
            let known: Vec<_> = self.metrics.iter().map(|metric| metric.name.as_str()).collect();
            Error::UnknownMetric { name: name.to_owned(), known: known.join(", ") }
        })
    }

    /// The metric to show when none is asked for.
    pub fn main_metric(&self) -> MetricId {
        if self.used_gpu() { Metric::GpuIdleCause } else { Metric::CpuTime }.into()
    }

    pub fn is_zero(&self, metric: MetricId) -> bool {
        self.total(metric) == Amount(0)
    }

    /// The metric that a report opens with: the side that waited longer. Where the GPU's feeder is a library's
    /// thread that mostly waited for work, as in JAX, the culprit is upstream of it.
    pub fn leading_metric(&self) -> Metric {
        let [idle, upstream, waiting] = [Metric::GpuIdleCause, Metric::GpuIdleUpstream, Metric::CpuIdleCause]
            .map(|metric| self.total(metric));
        let is_users =
            |&(site, _): &(Site, Amount)| self.contexts.label(site.frame).origin() == Some(Origin::User);
        let leads = |metric| self.sites(metric).first().is_some_and(is_users);
        if !self.used_gpu() {
            Metric::CpuTime
        } else if waiting > idle {
            Metric::CpuIdleCause
        } else if upstream.share_of(idle) > 0.5
            && !leads(Metric::GpuIdleCause)
            && leads(Metric::GpuIdleUpstream)
        {
            Metric::GpuIdleUpstream
        } else {
            Metric::GpuIdleCause
        }
    }

    /// The less exact one, where processes differ.
    pub fn gpu_clock(&self) -> Option<GpuClock> {
        let clocks = self.facts.processes.iter().filter_map(|process| process.gpu_clock);
        clocks.max_by_key(|&clock| clock == GpuClock::Events)
    }

    /// Sentences on what is missing from the profile, or was not measured.
    pub fn notices(&self) -> Vec<String> {
        account::notices(self)
    }

    pub(crate) fn used_gpu(&self) -> bool {
        !self.devices.is_empty() || self.total(Metric::GpuOps) > Amount(0)
    }

    /// The first process to use a GPU, or else the first to outlast half the run: not a launcher that
    /// replaced itself at once.
    pub(crate) fn main_process(&self) -> &ProcessInfo {
        let processes = &self.facts.processes;
        let lasting = || processes.iter().find(|process| process.elapsed_ns > self.elapsed().0 / 2);
        processes.iter().find(|process| process.gpu_clock.is_some()).or_else(lasting).unwrap_or(&processes[0])
    }

    /// From the first start to the last save.
    pub(crate) fn elapsed(&self) -> Amount {
        let processes = self.facts.processes.iter();
        let first = processes.clone().map(|process| process.started_unix_ns).min().unwrap_or(0);
        let ends =
            processes.map(|process| Amount(process.started_unix_ns - first) + Amount(process.elapsed_ns));
        ends.max().unwrap_or_default()
    }

    /// The longest that any process captured for. None if nothing was ever paused.
    pub(crate) fn captured(&self) -> Option<Amount> {
        let mut processes = self.facts.processes.iter();
        let captured = |process: &ProcessInfo| match process.capture.windows {
            0 => Amount(0),
            _ => Amount(process.elapsed_ns.saturating_sub(process.capture.paused_ns)),
        };
        processes.clone().map(captured).max().filter(|_| processes.any(|it| it.capture.paused_ns > 0))
    }

    pub(crate) fn charges(&self, metric: impl Into<MetricId>) -> impl Iterator<Item = (Account, Amount)> {
        let metric = metric.into();
        let first = self.charges.partition_point(|(account, _)| account.metric < metric);
        self.charges[first..].iter().copied().take_while(move |(account, _)| account.metric == metric)
    }

    pub(crate) fn total(&self, metric: impl Into<MetricId>) -> Amount {
        self.charges(metric).map(|(_, amount)| amount).sum()
    }

    /// A metric by site, largest first.
    pub(crate) fn sites(&self, metric: impl Into<MetricId>) -> Vec<(Site, Amount)> {
        tally(self.charges(metric).map(|(account, amount)| (self.contexts.site(account.node), amount)))
    }

    pub(crate) fn quality(&self, key: &str) -> Amount {
        self.facts.quality.get(key).copied().unwrap_or_default()
    }
}
