//! Handles that look like pointers, and are reused as eagerly as the real driver's heap reuses them.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::error::{Error, Result};

#[repr(transparent)]
pub struct Handle<T>(pub usize, PhantomData<fn() -> T>);

impl<T> Handle<T> {
    pub const NULL: Handle<T> = Handle(0, PhantomData);
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Default for Handle<T> {
    fn default() -> Self {
        Handle::NULL
    }
}

const STRIDE: usize = 64;

/// `get` is for handles from the program. Indexing is for those that the driver knows to be live.
pub struct Table<T> {
    base: usize,
    slots: Vec<Option<T>>,
    free: Vec<usize>,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        // Each table has its own range, so a handle of the wrong type is invalid.
        static NEXT_BASE: AtomicUsize = AtomicUsize::new(0x5100 << 32);
        Table { base: NEXT_BASE.fetch_add(1 << 32, Ordering::Relaxed), slots: Vec::new(), free: Vec::new() }
    }
}

impl<T> Table<T> {
    fn slot(&self, handle: Handle<T>) -> usize {
        handle.0.wrapping_sub(self.base) / STRIDE
    }

    fn handle(&self, slot: usize) -> Handle<T> {
        Handle(self.base + slot * STRIDE, PhantomData)
    }

    pub fn insert(&mut self, value: T) -> Handle<T> {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.slots[slot] = Some(value);
        self.handle(slot)
    }

    pub fn get(&self, handle: Handle<T>) -> Result<&T> {
        self.slots.get(self.slot(handle)).and_then(Option::as_ref).ok_or(Error::InvalidHandle)
    }

    pub fn get_mut(&mut self, handle: Handle<T>) -> Result<&mut T> {
        let slot = self.slot(handle);
        self.slots.get_mut(slot).and_then(Option::as_mut).ok_or(Error::InvalidHandle)
    }

    pub fn remove(&mut self, handle: Handle<T>) -> Result<T> {
        let slot = self.slot(handle);
        let value = self.slots.get_mut(slot).and_then(Option::take).ok_or(Error::InvalidHandle)?;
        self.free.push(slot);
        Ok(value)
    }

    pub fn remove_where(&mut self, mut doomed: impl FnMut(&T) -> bool) {
        for (slot, value) in self.slots.iter_mut().enumerate().rev() {
            if value.take_if(|value| doomed(value)).is_some() {
                self.free.push(slot);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Handle<T>, &T)> {
        self.slots.iter().enumerate().filter_map(|(slot, value)| Some((self.handle(slot), value.as_ref()?)))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.slots.iter_mut().flatten()
    }
}

impl<T> Index<Handle<T>> for Table<T> {
    type Output = T;

    fn index(&self, handle: Handle<T>) -> &T {
        self.get(handle).expect("a live handle")
    }
}

impl<T> IndexMut<Handle<T>> for Table<T> {
    fn index_mut(&mut self, handle: Handle<T>) -> &mut T {
        self.get_mut(handle).expect("a live handle")
    }
}
