//! An allocator that counts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Usage {
    pub calls: usize,
    pub bytes: isize,
}

thread_local! {
    static USAGE: Cell<Usage> = const { Cell::new(Usage { calls: 0, bytes: 0 }) };
}

/// What the calling thread has allocated and not freed.
pub fn usage() -> Usage {
    USAGE.get()
}

fn count(bytes: isize) {
    USAGE.set(Usage { calls: usage().calls + 1, bytes: usage().bytes + bytes });
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: the system allocator does the work.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size() as isize);
        // SAFETY: the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as isize));
        // SAFETY: the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}
