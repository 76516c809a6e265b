//! Which frames framehop can be trusted with.
//!
//! Where framehop has no rule it follows the frame pointer without saying so, and it reports a dead end just
//! as it does the root. So each address is classified once, for all threads, from its row in the tables.

use crate::frame::Frame;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    /// The caller's frame lies at a fixed distance from the stack pointer.
    Fixed = 1,
    /// The function keeps the usual frame pointer.
    Framed,
    /// There is no caller.
    Outermost,
    /// Signal frames, realigned frames, PLT entries and hand-written code.
    Special,
    /// The tables do not cover the address.
    Undescribed,
}

const SLOT_BITS: u32 = 13;

/// A direct-mapped cache. Each entry is a native frame with its shape in place of its tag.
pub(crate) struct Shapes(Box<[AtomicU64]>);

impl Shapes {
    pub fn new() -> Self {
        Self((0..1 << SLOT_BITS).map(|_| AtomicU64::new(0)).collect())
    }

    pub fn get_or_insert_with(&self, frame: Frame, classify: impl FnOnce() -> Shape) -> Shape {
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let key = frame.to_bits();
        let slot = &self.0[(key.wrapping_mul(GOLDEN_RATIO) >> (u64::BITS - SLOT_BITS)) as usize];
        let entry = |shape| key | (shape as u64) << Frame::TAG_SHIFT;
        let cached = slot.load(Relaxed);
        let shapes = [Shape::Fixed, Shape::Framed, Shape::Outermost, Shape::Special, Shape::Undescribed];
        shapes.into_iter().find(|&shape| entry(shape) == cached).unwrap_or_else(|| {
            let shape = classify();
            slot.store(entry(shape), Relaxed);
            shape
        })
    }
}
