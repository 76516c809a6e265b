//! A buffer lent by the client, and the times that its records will get when it goes back.

use std::ops::Range;

use simulated::time::Time;
use simulated::tracing::{Operation, Span, Ticket};

use crate::record::{self, Record};

struct Slot {
    bytes: Range<usize>,
    span: Span,
    garbled: bool,
}

pub struct Buffer {
    memory: &'static mut [u8],
    /// Zero for no limit.
    most_records: usize,
    first_ticket: Ticket,
    slots: Vec<Slot>,
    /// Whether a record has failed to fit. Only such buffers go back without a flush.
    pub is_full: bool,
}

impl Buffer {
    pub fn new(memory: &'static mut [u8], most_records: usize) -> Buffer {
        Buffer { memory, most_records, first_ticket: Ticket::default(), slots: Vec::new(), is_full: false }
    }

    fn valid_bytes(&self) -> usize {
        self.slots.last().map_or(0, |slot| slot.bytes.end)
    }

    /// Returns whether the record fitted. A buffer's tickets must be consecutive.
    pub fn append(&mut self, ticket: Ticket, operation: &Operation, span: Span, garbled: bool) -> bool {
        let start = self.valid_bytes();
        let bytes = start..start + record::size(record::kind(operation)).unwrap_or(0);
        self.is_full |= bytes.end > self.memory.len() || (1..=self.slots.len()).contains(&self.most_records);
        if self.is_full {
            return false;
        }
        if self.slots.is_empty() {
            self.first_ticket = ticket;
        }
        Record(&mut self.memory[bytes.clone()]).describe(operation);
        self.slots.push(Slot { bytes, span, garbled });
        true
    }

    pub fn set_span(&mut self, ticket: Ticket, span: Span) {
        if let Some(slot) = self.slots.get_mut(ticket.0.wrapping_sub(self.first_ticket.0) as usize) {
            slot.span = span;
        }
    }

    pub fn is_finished(&self, now: Time) -> bool {
        self.slots.iter().rev().all(|slot| slot.span.end <= now)
    }

    /// Gives each finished record its times, moved by `offset`. Returns the memory and how much is valid.
    pub fn seal(self, now: Time, offset: u64) -> (&'static mut [u8], usize) {
        let valid_bytes = self.valid_bytes();
        for Slot { bytes, span, garbled } in self.slots.into_iter().filter(|slot| slot.span.end <= now) {
            let offset = if garbled { offset.wrapping_add(1 << 62) } else { offset };
            Record(&mut self.memory[bytes])
                .set_times(span.start.0.wrapping_add(offset), span.end.0.wrapping_add(offset));
        }
        (self.memory, valid_bytes)
    }
}
