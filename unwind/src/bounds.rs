//! The extent of a thread's own stack.

use std::mem::MaybeUninit;
use std::ops::Range;

/// Under `ulimit -s unlimited` glibc stretches the main stack down to the next mapping, over addresses that
/// the heap may take later. Only this much of it is believed.
const MAX_SIZE: usize = 1 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StackBounds {
    pub low: usize,
    pub high: usize,
    /// The thread's `pthread_t`, which leads to its Python frames when it is read from outside.
    pub thread: libc::pthread_t,
}

impl StackBounds {
    /// For a thread whose bounds are not known. Every read is then guarded, which is slower.
    pub const UNKNOWN: Self = Self { low: 0, high: 0, thread: 0 };

    /// Allocates, and on the main thread reads `/proc`: not for signal handlers.
    pub fn of_current_thread() -> Option<Self> {
        let mut attributes = MaybeUninit::uninit();
        let (mut low, mut size) = (std::ptr::null_mut(), 0);
        // SAFETY: the attributes are used only once initialised, and destroyed once.
        let (status, thread) = unsafe {
            let thread = libc::pthread_self();
            if libc::pthread_getattr_np(thread, attributes.as_mut_ptr()) != 0 {
                return None;
            }
            let status = libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            (status, thread)
        };
        let high = low as usize + size;
        (status == 0).then(|| Self { low: high - size.min(MAX_SIZE), high, thread })
    }

    #[inline]
    fn contains(self, address: u64) -> bool {
        (self.low..self.high).contains(&(address as usize))
    }

    /// The part that is surely mapped while the thread's stack pointer is `sp`. Empty on any other stack.
    #[inline]
    pub(crate) fn in_use(self, sp: u64) -> Range<u64> {
        if self.contains(sp) { sp..self.high as u64 } else { 0..0 }
    }

    /// Whether an outermost frame at `sp` can be the thread's, and not a coroutine's.
    pub(crate) fn may_hold_root(self, sp: u64) -> bool {
        self.contains(sp) || self.low >= self.high
    }
}
