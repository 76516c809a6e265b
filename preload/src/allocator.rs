//! Our memory comes from glibc's own allocator, whatever stands in for `malloc`. A leak checker or a heap
//! profiler would take our blocks for the program's.

use std::alloc::{GlobalAlloc, Layout};
use std::ptr;

unsafe extern "C" {
    fn __libc_malloc(size: usize) -> *mut u8;
    fn __libc_calloc(count: usize, size: usize) -> *mut u8;
    fn __libc_realloc(block: *mut u8, size: usize) -> *mut u8;
    fn __libc_free(block: *mut u8);
}

/// What every block from glibc has.
const ALIGNMENT: usize = 2 * size_of::<usize>();

struct Glibc;

#[global_allocator]
static ALLOCATOR: Glibc = Glibc;

/// Sanitizers replace `__libc_memalign`, so a stricter alignment is made by hand, with the block's address
/// stored just before it.
fn aligned(layout: Layout, allocate: impl FnOnce(usize) -> *mut u8) -> *mut u8 {
    if layout.align() <= ALIGNMENT {
        return allocate(layout.size());
    }
    let block = allocate(layout.size() + layout.align());
    if block.is_null() {
        return block;
    }
    // SAFETY: the step is from `ALIGNMENT` to `layout.align()` bytes, which the block has to spare.
    unsafe {
        let start = block.add(layout.align() - block.addr() % layout.align());
        start.cast::<*mut u8>().sub(1).write(block);
        start
    }
}

// SAFETY: blocks have the size and alignment asked for, and go back to glibc by the address that it gave.
unsafe impl GlobalAlloc for Glibc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: no preconditions.
        aligned(layout, |size| unsafe { __libc_malloc(size) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: no preconditions.
        aligned(layout, |size| unsafe { __libc_calloc(1, size) })
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: `start` came from `aligned` with this layout.
        unsafe {
            __libc_free(if layout.align() <= ALIGNMENT {
                start
            } else {
                start.cast::<*mut u8>().sub(1).read()
            })
        }
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `start` came from `aligned` with this layout, and the caller vouches for the size.
        unsafe {
            if layout.align() <= ALIGNMENT {
                return __libc_realloc(start, size);
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(start, moved, layout.size().min(size));
                self.dealloc(start, layout);
            }
            moved
        }
    }
}
