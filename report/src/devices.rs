//! The devices of a run. Each process numbers them its own way, so they are told apart by UUID.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use whyidle_profile::Process;

use crate::charges::Amount;

/// With several processes, the first four times are sums of what each saw of its own work.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Device {
    /// The ordinal that its first process knew it by, unless another device has that number.
    pub device: u16,
    pub name: String,
    pub uuid: String,
    pub busy_ns: Amount,
    pub idle_ns: Amount,
    pub unmeasured_ns: Amount,
    pub paused_ns: Amount,
    /// The least time from the start of a process to its first operation here.
    pub startup_ns: Amount,
    /// The least time from a process's last operation here to its last save.
    pub shutdown_ns: Amount,
    pub processes: u32,
}

#[derive(Debug, PartialEq, Eq, Hash)]
enum Identity {
    Uuid(String),
    Ordinal { host: String, ordinal: u16 },
}

#[derive(Debug, Default)]
pub struct Devices {
    known: FxHashMap<Identity, Device>,
    taken: FxHashSet<u16>,
    lowest_free: u16,
}

impl Devices {
    /// Adds a process's totals, and returns the run's number for each of its ordinals.
    pub fn add(&mut self, process: &Process) -> FxHashMap<u16, u16> {
        let mut numbers = FxHashMap::default();
        for seen in &process.devices {
            let identity = match seen.uuid.as_str() {
                "" => Identity::Ordinal {
                    host: process.host.chars().take(255).collect(),
                    ordinal: seen.ordinal,
                },
                uuid => Identity::Uuid(uuid.to_owned()),
            };
            let device = self.known.entry(identity).or_insert_with(|| {
                let number = if self.taken.contains(&seen.ordinal) { self.lowest_free } else { seen.ordinal };
                self.taken.insert(number);
                while self.lowest_free < u16::MAX && self.taken.contains(&self.lowest_free) {
                    self.lowest_free += 1;
                }
                Device {
                    device: number,
                    name: seen.name.clone(),
                    uuid: seen.uuid.clone(),
                    startup_ns: Amount(u64::MAX),
                    shutdown_ns: Amount(u64::MAX),
                    ..Device::default()
                }
            });
            device.busy_ns += Amount(seen.busy_ns);
            device.idle_ns += Amount(seen.idle_ns);
            device.unmeasured_ns += Amount(seen.unmeasured_ns);
            device.paused_ns += Amount(seen.paused_ns);
            device.startup_ns = device.startup_ns.min(Amount(seen.first_ns));
            device.shutdown_ns =
                device.shutdown_ns.min(Amount(process.elapsed_ns.saturating_sub(seen.last_ns)));
            device.processes += 1;
            numbers.insert(seen.ordinal, device.device);
        }
        numbers
    }

    pub fn into_list(self) -> Vec<Device> {
        let mut devices: Vec<_> = self.known.into_values().collect();
        devices.sort_by_key(|device| device.device);
        devices
    }
}
