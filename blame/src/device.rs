//! Divides a device's span into busy, idle and unmeasured time.

use crate::gap_samples::GapSamples;
use crate::{DeviceId, DeviceTotals, Nanos, Time};

#[derive(Clone, Copy)]
pub(crate) enum Occupancy {
    Busy,
    /// Something may be running.
    Doubtful,
}

/// A stretch with nothing on the device, which has just ended.
pub(crate) struct Gap {
    start: Time,
    blind_before: Nanos,
    /// Its length, less the blind time within it.
    pub idle: Nanos,
}

impl Gap {
    /// The idle time before `at`, by when there had been `blind` time in all.
    pub fn idle_before(&self, at: Time, blind: Nanos) -> Nanos {
        (at - self.start - (blind - self.blind_before)).min(self.idle)
    }
}

#[derive(Clone)]
pub(crate) struct Device {
    /// Up to the last change of occupancy. An open gap counts only once something ends it.
    pub totals: DeviceTotals,
    pub samples: GapSamples,
    used: bool,
    occupants: [u32; 2],
    /// The blind time before `totals.last`.
    blind: Nanos,
}

impl Device {
    pub fn new(device: DeviceId) -> Self {
        let (first, last, busy, idle, unmeasured) = Default::default();
        let totals = DeviceTotals { device, first, last, busy, idle, unmeasured };
        Self { totals, samples: GapSamples::default(), used: false, occupants: [0; 2], blind: Nanos(0) }
    }

    pub fn used(&self) -> bool {
        self.used
    }

    pub fn in_gap(&self) -> bool {
        self.used && self.occupants == [0; 2]
    }

    pub fn occupy(&mut self, at: Time, blind: Nanos, how: Occupancy) -> Option<Gap> {
        let gap = if self.used {
            self.pass(at, blind)
        } else {
            (self.used, self.totals.first, self.totals.last, self.blind) = (true, at, at, blind);
            None
        };
        self.occupants[how as usize] += 1;
        gap
    }

    pub fn vacate(&mut self, at: Time, blind: Nanos, how: Occupancy) {
        self.pass(at, blind);
        self.occupants[how as usize] -= 1;
    }

    fn pass(&mut self, until: Time, blind: Nanos) -> Option<Gap> {
        let (start, blind_before) = (self.totals.last, self.blind);
        let passed = until - start;
        let unseen = passed.min(blind - blind_before);
        self.totals.last = start + passed;
        self.blind += unseen;
        match self.occupants {
            [0, 0] => {
                self.totals.unmeasured += unseen;
                self.totals.idle += passed - unseen;
                return Some(Gap { start, blind_before, idle: passed - unseen });
            }
            [0, _] => self.totals.unmeasured += passed,
            _ => self.totals.busy += passed,
        }
        None
    }
}

#[derive(Clone, Default)]
pub(crate) struct Devices(pub Vec<Device>);

impl Devices {
    pub fn get(&mut self, id: DeviceId) -> &mut Device {
        let index = self.0.iter().position(|device| device.totals.device == id).unwrap_or_else(|| {
            self.0.push(Device::new(id));
            self.0.len() - 1
        });
        &mut self.0[index]
    }
}
