//! When a run captures: the settings that say so, and what came of them.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::settings::{Source, switch, word};
use crate::{RANGE_NAME_BYTES, variable};

const LONGEST: Duration = Duration::from_secs(1000 * 3600);
const UNITS: &[(&[&str], f64)] = &[
    (&["ns"], 1.0),
    (&["us", "µs"], 1e3),
    (&["ms", "msec"], 1e6),
    (&["", "s", "sec", "secs", "second", "seconds"], 1e9),
    (&["m", "min", "mins", "minute", "minutes"], 60e9),
    (&["h", "hr", "hour", "hours"], 3600e9),
];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CaptureSettings {
    /// The program opens capture, and `cudaProfilerStart` and `cudaProfilerStop` count.
    pub start_paused: bool,
    /// The NVTX range within which to capture.
    pub range: Option<String>,
    /// From the start of the run.
    pub delay: Duration,
    /// From when capture first opens.
    pub duration: Option<Duration>,
    /// Whether to call `cuProfilerStart` and `cuProfilerStop` as capture opens and closes.
    pub drive_profiler: bool,
    /// The start of the run, in nanoseconds since 1970, which its first process hands down.
    pub origin_unix_ns: Option<u64>,
}

/// What a process's switch has done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Capture {
    pub paused: bool,
    pub paused_ns: u64,
    /// How many times it has opened, counting a process that starts with it open.
    pub windows: u64,
    /// The number of the latest command from `whyidle ctl` that this save answers.
    pub obeyed: u64,
}

impl CaptureSettings {
    pub(crate) fn read(source: &mut Source<impl Fn(&'static str) -> Option<OsString>>) -> Self {
        const SWITCH: &str = "on or off (or 1, 0, yes, no)";
        let time = |value: &OsStr| parse_duration(value.to_str()?);
        let name =
            |value: &OsStr| value.to_str().filter(|it| it.len() <= RANGE_NAME_BYTES).map(str::to_owned);
        Self {
            start_paused: source.get(variable::START_PAUSED, SWITCH, switch).unwrap_or(false),
            range: source.get(variable::CAPTURE_RANGE, "a range's name of at most 256 bytes", name),
            delay: (source.get(variable::DELAY, "a time such as 5s, 500ms or 1.5m, up to 1000h", time))
                .unwrap_or_default(),
            duration: source.get(
                variable::DURATION,
                "a time such as 5s, 500ms or 1.5m, above zero and up to 1000h",
                |value| time(value).filter(|time| !time.is_zero()),
            ),
            drive_profiler: source.get(variable::DRIVE_PROFILER, SWITCH, switch).unwrap_or(false),
            origin_unix_ns: source
                .get(variable::ORIGIN, "nanoseconds since 1970", |it| word(it)?.parse().ok()),
        }
    }

    pub(crate) fn to_env(&self) -> impl Iterator<Item = (&'static str, OsString)> {
        let on = |is_on: bool| is_on.then(|| "on".to_owned());
        let time = |time: Duration| format!("{}ns", time.as_nanos());
        let variables = [
            (variable::START_PAUSED, on(self.start_paused)),
            (variable::CAPTURE_RANGE, self.range.clone()),
            (variable::DELAY, Some(time(self.delay))),
            (variable::DURATION, self.duration.map(time)),
            (variable::DRIVE_PROFILER, on(self.drive_profiler)),
            (variable::ORIGIN, self.origin_unix_ns.map(|origin| origin.to_string())),
        ];
        variables.into_iter().filter_map(|(name, value)| Some((name, value?.into())))
    }
}

/// A number and a unit, which is seconds if there is none.
pub fn parse_duration(text: &str) -> Option<Duration> {
    let text = text.trim().to_lowercase();
    let number = text.trim_end_matches(char::is_alphabetic);
    let (_, scale) = UNITS.iter().find(|(names, _)| names.contains(&&text[number.len()..]))?;
    let nanos = (number.trim().parse::<f64>().ok()? * scale).round();
    (0.0..=LONGEST.as_nanos() as f64).contains(&nanos).then(|| Duration::from_nanos(nanos as u64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_type_them() {
        let typed = [("5s", 5000), (" 500 MS ", 500), ("1.5m", 90_000), ("2", 2000), (".25 hours", 900_000)];
        for (text, milliseconds) in typed {
            assert_eq!(parse_duration(text), Some(Duration::from_millis(milliseconds)), "{text:?}");
        }
        for text in ["", "s", "-1", "5 fortnights", "nan", "inf s", "1001h", "1m30s", "1,5"] {
            assert_eq!(parse_duration(text), None, "{text:?}");
        }
    }
}
