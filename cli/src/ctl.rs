//! `whyidle ctl`: leaves a command in the run's directory, and waits for the saves that answer it.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};
use std::{fs, thread};

use nix::unistd::{geteuid, gethostname};
use whyidle_profile::{Capture, ProcessFiles, STEERING_INTERVALS, State, Steering};
use whyidle_report::Run;
use whyidle_report::text::printable;

use crate::arguments::{Ctl, Order};
use crate::failure::Failure;
use crate::output;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);
const MOST_NAMED: usize = 8;

enum Standing {
    Ended,
    /// With its name.
    Silent(String),
    Answered(Capture),
}

/// The processes of a run, as their last saves show them.
struct Roll {
    host: String,
    standings: BTreeMap<ProcessFiles, Standing>,
    /// Whether anything has been heard of the run at all.
    has_begun: bool,
}

pub fn ctl(arguments: &Ctl) -> Result<(), Failure> {
    let run = Run::find(&arguments.directory())?;
    let directory = run.directory();
    if fs::metadata(directory).is_ok_and(|run| run.uid() != geteuid().as_raw()) {
        let run = directory.display();
        return Err(Failure::new(format!("{run} belongs to another user, and only its owner can steer it")));
    }
    let host = gethostname().unwrap_or_default().to_string_lossy().into();
    let mut roll = Roll { host, standings: BTreeMap::new(), has_begun: false };
    roll.call(&run, u64::MAX);
    let has_ended = || Failure::new(format!("the run in {} has ended", directory.display()));
    if roll.has_ended() {
        return Err(has_ended());
    }
    let (number, issued) = (issue(directory, arguments.order)?, Instant::now());
    // A process too young to have saved is in no roll, but answers within this long.
    let least = 2 * STEERING_INTERVALS.0;
    while issued.elapsed() < least || (issued.elapsed() < arguments.wait && !roll.is_complete()) {
        thread::sleep(CHECK_INTERVAL);
        roll.call(&Run::find(directory)?, number);
    }
    if roll.has_ended() {
        return Err(has_ended());
    }
    roll.tell(arguments)
}

/// Returns the command's number, which grows even if the clocks of two nodes disagree.
fn issue(directory: &Path, order: Order) -> Result<u64, Failure> {
    let earlier = Steering::load(directory, geteuid().as_raw()).unwrap_or_default();
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    let latest = now.max(earlier.latest.saturating_add(1));
    let steering = match order {
        Order::Start => Steering { latest, started: latest, ..earlier },
        Order::Stop => Steering { latest, stopped: latest, ..earlier },
        Order::Save => Steering { latest, ..earlier },
    };
    let failure = |error| Failure::new(format!("cannot write to {}: {error}", directory.display()));
    steering.save(directory).map(|()| latest).map_err(failure)
}

impl Roll {
    /// Reads the files of those that have yet to answer command `number`.
    fn call(&mut self, run: &Run, number: u64) {
        self.has_begun = !(run.processes().is_empty() && run.endings().is_empty());
        let endings = run.endings().iter().filter_map(|files| files.load_ending().ok());
        let ended: BTreeSet<_> = endings.map(|ending| (ending.host, ending.pid)).collect();
        for files in run.processes() {
            if matches!(self.standings.get(files), Some(Standing::Ended | Standing::Answered(_))) {
                continue;
            }
            let Ok(process) = files.load_process() else { continue };
            let is_gone = ended.contains(&(process.host.clone(), process.pid))
                || (process.host == self.host && !is_alive(process.pid));
            let standing = if process.capture.obeyed >= number {
                Standing::Answered(process.capture)
            } else if process.state != State::Running || is_gone {
                Standing::Ended
            } else {
                Standing::Silent(printable(&format!("pid {} on {}", process.pid, process.host)))
            };
            self.standings.insert(files.clone(), standing);
        }
    }

    fn has_ended(&self) -> bool {
        self.has_begun && self.standings.values().all(|standing| matches!(standing, Standing::Ended))
    }

    fn is_complete(&self) -> bool {
        self.has_begun && !self.standings.values().any(|standing| matches!(standing, Standing::Silent(_)))
    }

    fn tell(&self, arguments: &Ctl) -> Result<(), Failure> {
        let (mut answers, mut silent) = (Vec::new(), Vec::new());
        for standing in self.standings.values() {
            match standing {
                Standing::Answered(capture) => answers.push(capture),
                Standing::Silent(name) => silent.push(name.as_str()),
                Standing::Ended => {}
            }
        }
        if !answers.is_empty() {
            let done = match arguments.order {
                Order::Start => "Started capture in",
                Order::Stop => "Stopped capture in",
                Order::Save => "Saved",
            };
            let paused = answers.iter().filter(|capture| capture.paused).count();
            let aside = match arguments.order {
                Order::Start | Order::Save if paused > 0 => {
                    format!(" It is now paused in {}.", processes(paused))
                }
                _ => String::new(),
            };
            output::to_stdout(|out| writeln!(out, "{done} {}.{aside}", processes(answers.len())))?;
        }
        let who = match silent.len() {
            0 if !answers.is_empty() => return Ok(()),
            0 => "any process".to_owned(),
            count if count > MOST_NAMED => {
                format!("{} and {} more", silent[..MOST_NAMED].join(", "), count - MOST_NAMED)
            }
            _ => silent.join(", "),
        };
        Err(Failure::new(format!(
            "no answer came from {who} within {:?}. The command stands, and a process that is only stopped or slow \
             will still obey it",
            arguments.wait
        )))
    }
}

fn processes(count: usize) -> String {
    format!("{count} process{}", if count == 1 { "" } else { "es" })
}

/// The state follows the name, which may hold anything. A main thread that has left shows as a zombie too.
fn is_alive(pid: u32) -> bool {
    let is_zombie = |stat: String| stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('Z'));
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    threads
        .map(|thread| fs::read_to_string(thread.path().join("stat")))
        .any(|stat| stat.is_ok_and(|stat| !is_zombie(stat)))
}
