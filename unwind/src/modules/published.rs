//! A value that one thread replaces while signal handlers read it.
//!
//! Versions live in a fixed ring of slots, each with a count of its readers. The writer never waits: it frees
//! the old versions that nobody reads, and leaves the others for next time. A reader that never finishes, as
//! when its thread is lost in a `fork`, costs one slot and nothing more.

use std::cell::UnsafeCell;
use std::ops::Deref;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

const SLOTS: usize = 64;

#[derive(Default)]
struct Slot<T> {
    readers: AtomicUsize,
    value: UnsafeCell<T>,
}

pub(crate) struct Published<T> {
    slots: Box<[Slot<T>]>,
    current: AtomicUsize,
}

// SAFETY: a value is shared only while pinned, and replaced or dropped (by any thread) only while it is not.
unsafe impl<T: Send + Sync> Sync for Published<T> {}

impl<T: Default> Published<T> {
    pub fn new() -> Self {
        Self { slots: (0..SLOTS).map(|_| Slot::default()).collect(), current: AtomicUsize::new(0) }
    }

    /// Async-signal-safe.
    pub fn pin(&self) -> Pinned<'_, T> {
        loop {
            let index = self.current.load(SeqCst);
            let slot = &self.slots[index];
            slot.readers.fetch_add(1, SeqCst);
            let pinned = Pinned(slot);
            // If the slot is still current, the writer will see the count before it touches the value.
            if self.current.load(SeqCst) == index {
                return pinned;
            }
        }
    }

    /// False if every slot is being read.
    ///
    /// # Safety
    /// Calls must not overlap.
    pub unsafe fn publish(&self, value: T) -> bool {
        let Some((index, slot)) = self.unused().next() else { return false };
        // SAFETY: the slot has no reader, and gains none until it is made current.
        unsafe { *slot.value.get() = value };
        self.current.store(index, SeqCst);
        for (_, slot) in self.unused() {
            // SAFETY: as above.
            unsafe { *slot.value.get() = T::default() };
        }
        true
    }

    fn unused(&self) -> impl Iterator<Item = (usize, &Slot<T>)> {
        let current = self.current.load(SeqCst);
        self.slots
            .iter()
            .enumerate()
            .filter(move |(index, slot)| *index != current && slot.readers.load(SeqCst) == 0)
    }
}

pub(crate) struct Pinned<'a, T>(&'a Slot<T>);

impl<T> Deref for Pinned<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the writer leaves a slot alone while it has readers.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> Drop for Pinned<'_, T> {
    fn drop(&mut self) {
        self.0.readers.fetch_sub(1, SeqCst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Arc;

    #[test]
    fn a_version_lives_as_long_as_its_readers_and_the_writer_never_waits() {
        let (published, value) = (Published::new(), Arc::new(()));
        // SAFETY: there is one thread.
        let publish = || unsafe { published.publish(Some(value.clone())) };
        let readers: Vec<_> = std::iter::from_fn(|| publish().then(|| published.pin())).collect();
        assert_eq!(readers.len(), SLOTS);
        assert!(readers.iter().all(|reader| reader.is_some()));
        drop(readers);
        assert!(publish());
        assert_eq!(Arc::strong_count(&value), 2);
    }
}
