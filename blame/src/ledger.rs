//! The amounts charged so far.

use std::hash::{Hash, Hasher};

use rustc_hash::FxHashMap;

use crate::heirs::Heirs;
use crate::{Account, Charge, ContextId, DeviceId, Metric, Nanos, Remark, Site};

impl Account {
    pub(crate) fn at(site: Site) -> Self {
        Self { site, remark: None, device: None, stream: None }
    }

    pub(crate) fn on(self, device: DeviceId) -> Self {
        Self { device: Some(device), ..self }
    }

    pub(crate) fn with(self, remark: Remark) -> Self {
        Self { remark: Some(remark), ..self }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Key(Account, Metric);

/// Two words in place of the derived nine: there are several look-ups for each launch.
impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self(Account { site, remark, device, stream }, metric) = *self;
        let device = device.map_or(0, |device| u64::from(device.0));
        let stream = stream.map_or(0, |label| u64::from(label.0));
        let remark = remark.map_or(0, |remark| remark as u64 + 1);
        state.write_u64(u64::from(site.thread.0) << 32 | u64::from(site.context.0));
        state.write_u64(device << 32 | stream << 16 | remark << 8 | metric as u64);
    }
}

#[derive(Clone, Default)]
pub(crate) struct Ledger {
    amounts: FxHashMap<Key, u64>,
}

impl Ledger {
    pub fn add(&mut self, account: Account, metric: Metric, amount: u64) {
        if amount > 0 {
            let total = self.amounts.entry(Key(account, metric)).or_default();
            *total = total.saturating_add(amount);
        }
    }

    pub fn add_time(&mut self, account: Account, metric: Metric, time: Nanos) {
        self.add(account, metric, time.0);
    }

    /// The mean time of an operation at each context that has any, whatever its thread and stream.
    pub fn mean_durations(&self) -> FxHashMap<ContextId, Nanos> {
        let mut sums = FxHashMap::<ContextId, (Nanos, u64)>::default();
        for (&Key(account, metric), &amount) in &self.amounts {
            match metric {
                Metric::GpuTime => sums.entry(account.site.context).or_default().0 += Nanos(amount),
                Metric::GpuOps => sums.entry(account.site.context).or_default().1 += amount,
                _ => {}
            }
        }
        let timed = sums.into_iter().filter(|&(_, (time, ops))| time.0 > 0 && ops > 0);
        timed.map(|(context, (time, ops))| (context, Nanos(time.0 / ops))).collect()
    }

    pub fn inherit(&mut self, heirs: &Heirs) {
        let moved: Vec<_> = self.amounts.extract_if(|key, _| heirs.has_heir(key.0.site.thread)).collect();
        for (Key(account, metric), amount) in moved {
            self.add(Account { site: heirs.inherit(account.site), ..account }, metric, amount);
        }
    }

    pub fn into_charges(self) -> Vec<Charge> {
        let charge = |(Key(account, metric), amount)| Charge { account, metric, amount };
        let mut charges: Vec<_> = self.amounts.into_iter().map(charge).collect();
        charges.sort_unstable_by_key(|charge| (charge.account, charge.metric));
        charges
    }
}
