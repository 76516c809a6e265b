//! What a clock reports, and how that is matched to the call that caused it.

use whyidle_blame::{DeviceId, ThreadId, Time};

use crate::record::Work;

/// Timings beyond this many are dropped while the collector is away, and their operations count as untimed.
const MAX_UNCOLLECTED: usize = 1 << 19;

/// How many of CUPTI's records an operation gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parts {
    One,
    Several,
    /// Several, each to be shown under its own name.
    Named,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ticket {
    Correlation {
        id: u32,
        parts: Parts,
    },
    /// One of ours, which is answered by exactly one timing.
    Issued {
        thread: ThreadId,
        serial: u32,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TicketKey(u64);

impl Ticket {
    pub fn key(self) -> TicketKey {
        match self {
            Self::Correlation { id, .. } => TicketKey(id.into()),
            Self::Issued { thread, serial } => TicketKey((u64::from(thread.0) + 1) << 32 | u64::from(serial)),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Timing {
    pub ticket: TicketKey,
    /// Start and end; none if the clock failed.
    pub span: Option<(Time, Time)>,
    /// What CUPTI says it was.
    pub record: Option<(DeviceId, Work)>,
}

impl Timing {
    pub fn of(ticket: Ticket, span: Option<(Time, Time)>) -> Self {
        Self { ticket: ticket.key(), span, record: None }
    }
}

pub(super) fn deliver(inbox: &mut Vec<Timing>, timings: impl IntoIterator<Item = Timing>) {
    inbox.extend(timings.into_iter().take(MAX_UNCOLLECTED.saturating_sub(inbox.len())));
}
