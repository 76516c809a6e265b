//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use whyidle_profile::{Settings, parse_duration, variable};

use crate::failure::Failure;

const EXAMPLES: &str = "\
Examples:
  whyidle run -- ./train --epochs 1
  whyidle report
  whyidle report --top-down gpu_idle_cause --kernels
  whyidle export --format folded --metric cpu_idle_cause -o waits.folded";

#[derive(Debug, Parser)]
#[command(name = "whyidle", version, about, after_help = EXAMPLES)]
pub struct Arguments {
    #[command(subcommand)]
    pub verb: Verb,
}

#[derive(Debug, Subcommand)]
pub enum Verb {
    /// Profile a command and all that it starts
    Run(Run),
    /// Say what kept the GPU idle and the CPU waiting
    Report(Report),
    /// Convert a run for another tool
    Export(Export),
    /// Start or stop capture in a running job, or make it save
    Ctl(Ctl),
    /// Say what will work on this machine, and how to fix the rest
    Doctor(Where),
    /// Print the path of the library, for use with LD_PRELOAD
    Library,
    #[command(hide = true)]
    Witness,
    #[command(hide = true)]
    Probe,
}

/// The settings that both `run` and `doctor` take.
#[derive(Debug, Args)]
pub struct Where {
    /// Where runs are kept, each in a directory of its own [default: whyidle-out]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,
    /// A libcupti to use instead of searching for one
    #[arg(long, value_name = "FILE")]
    pub cupti: Option<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Run {
    #[command(flatten)]
    pub places: Where,
    /// How to time the GPU: auto, cupti or events [default: auto]
    #[arg(long, value_name = "CLOCK")]
    pub gpu_clock: Option<OsString>,
    /// Samples a second for each thread, from 1 to 1000 [default: 250]
    #[arg(long, value_name = "HZ", allow_negative_numbers = true)]
    pub rate: Option<OsString>,
    /// Time CUDA graphs as a whole or by kernel: whole or kernels [default: whole]
    #[arg(long, value_name = "HOW")]
    pub graphs: Option<OsString>,
    /// Keep the timeline as well, which grows with the length of the run
    #[arg(long)]
    pub trace: bool,
    /// Capture nothing until cudaProfilerStart(), whyidle_start() or `whyidle ctl DIR start`
    #[arg(long)]
    pub start_paused: bool,
    /// Capture only within the NVTX range NAME, or NAME@DOMAIN; # stands for a number
    #[arg(long, value_name = "NAME")]
    pub capture_range: Option<OsString>,
    /// Capture nothing for this long, as in 5s, 500ms or 1.5m
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub delay: Option<OsString>,
    /// Stop capturing this long after capture opens; the program goes on
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    pub duration: Option<OsString>,
    /// Call cuProfilerStart and cuProfilerStop as capture opens and closes, for another profiler
    #[arg(long)]
    pub drive_profiler: bool,
    /// Print no summary at the end
    #[arg(short, long)]
    pub quiet: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

#[derive(Debug, Args)]
#[command(allow_missing_positional = true)]
pub struct Ctl {
    /// A run, or a directory of runs to steer the newest of [default: whyidle-out]
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
    #[arg(value_name = "COMMAND", ignore_case = true)]
    pub order: Order,
    /// How long to wait for every process to answer
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = time)]
    pub wait: Duration,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Order {
    /// Open capture
    Start,
    /// Close capture until the next start, and save
    Stop,
    /// Save all that has been captured so far
    Save,
}

/// Which run to read, and which part of it.
#[derive(Debug, Args)]
pub struct Source {
    /// A run, or a directory of runs to read the newest of [default: whyidle-out]
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Keep only what is charged to this GPU
    #[arg(long, value_name = "N")]
    pub device: Option<u16>,
    /// Keep only what is charged to this stream (0 is the default stream)
    #[arg(long, value_name = "N")]
    pub stream: Option<u16>,
    /// Look here too for debug files or unstripped binaries
    #[arg(long, value_name = "DIR")]
    pub debug_dir: Vec<PathBuf>,
}

#[derive(Debug, Args)]
pub struct Report {
    #[command(flatten)]
    pub source: Source,
    /// Print everything as JSON
    #[arg(long, conflicts_with_all = ["top_down", "bottom_up"])]
    pub json: bool,
    /// Show a metric as a tree from the callers down
    #[arg(long, value_name = "METRIC")]
    pub top_down: Vec<String>,
    /// Show a metric as a tree from the innermost frames up
    #[arg(long, value_name = "METRIC")]
    pub bottom_up: Vec<String>,
    /// Show GPU time by kernel
    #[arg(long)]
    pub kernels: bool,
    /// Show GPU time by stream
    #[arg(long)]
    pub streams: bool,
    /// Show copies by source line and kind
    #[arg(long)]
    pub transfers: bool,
    /// Show count, wall time, GPU time and idle time by NVTX range
    #[arg(long)]
    pub ranges: bool,
    /// Show this many rows in each list and table
    #[arg(long, value_name = "N")]
    pub rows: Option<usize>,
    /// Leave out of trees the branches below this share [default: 0.5%]
    #[arg(long, value_name = "PERCENT", value_parser = share)]
    pub min_share: Option<f64>,
    /// Show the frames within libraries in trees
    #[arg(long)]
    pub all_frames: bool,
}

#[derive(Debug, Args)]
pub struct Export {
    #[command(flatten)]
    pub source: Source,
    /// The format to write
    #[arg(long, ignore_case = true)]
    pub format: Format,
    /// The metric to write [default: gpu_idle_cause, or cpu_time without a GPU]
    #[arg(long)]
    pub metric: Option<String>,
    /// The file to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Format {
    /// A line for each stack, for flame graphs
    Folded,
}

/// An option's name, the variable that it overrides, and its value if it was given.
type Override = (&'static str, &'static str, Option<OsString>);

impl Where {
    pub fn settings(&self) -> Result<Settings, Failure> {
        self.settings_with(Vec::new())
    }

    fn settings_with(&self, mut options: Vec<Override>) -> Result<Settings, Failure> {
        options.push(("--output", variable::OUTPUT, self.output.clone().map(Into::into)));
        options.push(("--cupti", variable::CUPTI, self.cupti.clone().map(Into::into)));
        // An empty variable counts as unset, but an empty option is more likely a script's mistake.
        if let Some((option, ..)) = options.iter().find(|(.., value)| *value == Some(OsString::new())) {
            return Err(Failure::usage(format!("{option} is empty, but needs a value")));
        }
        let given = |name| options.iter().find(|(_, variable, value)| *variable == name && value.is_some());
        let (settings, errors) = Settings::from_lookup(|name| {
            given(name).map_or_else(|| std::env::var_os(name), |option| option.2.clone())
        });
        if let Some(mut error) = errors.into_iter().next() {
            error.variable = given(error.variable).map_or(error.variable, |option| option.0);
            return Err(Failure::usage(error.to_string()));
        }
        match &settings.cupti {
            Some(path) if !path.is_file() => {
                Err(Failure::usage(format!("there is no libcupti at {}", path.display())))
            }
            _ => Ok(settings),
        }
    }
}

impl Run {
    pub fn settings(&self) -> Result<Settings, Failure> {
        self.places.settings_with(vec![
            ("--gpu-clock", variable::GPU_CLOCK, self.gpu_clock.clone()),
            ("--rate", variable::RATE, self.rate.clone()),
            ("--graphs", variable::GRAPHS, self.graphs.clone()),
            ("--trace", variable::TRACE, self.trace.then(|| "on".into())),
            ("--start-paused", variable::START_PAUSED, self.start_paused.then(|| "on".into())),
            ("--capture-range", variable::CAPTURE_RANGE, self.capture_range.clone()),
            ("--delay", variable::DELAY, self.delay.clone()),
            ("--duration", variable::DURATION, self.duration.clone()),
            ("--drive-profiler", variable::DRIVE_PROFILER, self.drive_profiler.then(|| "on".into())),
        ])
    }
}

impl Source {
    pub fn directory(&self) -> PathBuf {
        self.directory.clone().unwrap_or_else(default_directory)
    }
}

impl Ctl {
    pub fn directory(&self) -> PathBuf {
        self.directory.clone().unwrap_or_else(default_directory)
    }
}

/// Where `run` would write.
fn default_directory() -> PathBuf {
    Settings::from_env().0.output
}

fn time(text: &str) -> Result<Duration, &'static str> {
    parse_duration(text).ok_or("it must be a time such as 5s, 500ms or 1.5m, up to 1000h")
}

fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    let percent = percent.filter(|percent| (0.0..=100.0).contains(percent));
    percent.map(|percent| percent / 100.0).ok_or("it must be a percentage from 0 to 100")
}
