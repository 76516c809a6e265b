//! Stack capture for hot calls: walk a stack once, and recognise it from then on.

use crate::arch::Start;
use crate::bounds::StackBounds;
use crate::cursor::{Reading, Source};
use crate::frame::{Place, Stack};
use crate::modules::{Modules, Version};
use crate::trie::{Fork, Lookup, Trie};
use crate::unwinder::Unwinder;
use crate::walk::Outcome;

/// The stacks that one thread has had. Grows with their number, to at most 10 MB.
#[derive(Default)]
pub struct RememberedStacks {
    trie: Trie,
    /// What the trails in the trie were recorded under.
    bounds: StackBounds,
    version: Version,
    /// Whether a remembered frame lies in no module, where a library might yet be loaded.
    holds_unmapped: bool,
    /// Made on first use, since most threads never call CUDA.
    unwinder: Option<Unwinder>,
    trail: Vec<Reading>,
}

impl RememberedStacks {
    pub fn new() -> Self {
        Self::default()
    }

    /// Returns the id of the calling thread's stack. May allocate and lock: not for signal handlers.
    ///
    /// A new stack is first passed to `define`. If that returns false it is not remembered, and the result is
    /// `None`. Ids count up from 0, and start again when the memory is full or a library has been unloaded, so
    /// an id means what it was last defined as.
    ///
    /// # Safety
    /// `start` must describe a live frame of the calling thread, and `bounds` must be that thread's or
    /// [`StackBounds::UNKNOWN`].
    #[inline]
    pub unsafe fn capture(
        &mut self,
        modules: &Modules,
        start: Start,
        bounds: StackBounds,
        define: impl FnOnce(u32, Stack<'_>) -> bool,
    ) -> Option<u32> {
        // SAFETY: the same contract, for both calls.
        unsafe { self.recognise(modules, &start, bounds).or_else(|| self.learn(modules, &start, define)) }
    }

    /// # Safety
    /// As for [`Self::capture`].
    unsafe fn recognise(&mut self, modules: &Modules, start: &Start, bounds: StackBounds) -> Option<u32> {
        self.forget_if_stale(modules.version(), bounds);
        let lookup = if bounds.in_use(start.sp()).is_empty() {
            self.find_guarded(start)?
        } else {
            self.trie.find(start.sp(), |source| match source {
                Source::Register(register) => start.register(register),
                // SAFETY: every trail has the stack pointer before its first address, so this one was recorded
                // with the same `sp` and bounds, and confined to the part of the stack that is in use.
                Source::Memory(address) => Some(unsafe { (address as *const u64).read_unaligned() }),
            })
        };
        if let Lookup::Found(id) = lookup { Some(id) } else { None }
    }

    /// A coroutine's stack may have been unmapped since its trail was recorded.
    #[inline(never)]
    fn find_guarded(&mut self, start: &Start) -> Option<Lookup> {
        let mut memory = self.unwinder.as_mut()?.guarded_memory();
        Some(self.trie.find(start.sp(), |source| match source {
            Source::Register(register) => start.register(register),
            Source::Memory(address) => memory.word(address),
        }))
    }

    fn forget_if_stale(&mut self, version: Version, bounds: StackBounds) {
        if version == self.version && bounds == self.bounds {
            return;
        }
        if bounds != self.bounds || self.holds_unmapped || version.has_unloads_since(self.version) {
            self.forget();
        }
        (self.version, self.bounds) = (version, bounds);
    }

    fn forget(&mut self) {
        self.trie.clear();
        self.holds_unmapped = false;
    }

    /// # Safety
    /// As for [`Self::capture`], with the bounds last given.
    #[cold]
    unsafe fn learn(
        &mut self,
        modules: &Modules,
        start: &Start,
        define: impl FnOnce(u32, Stack<'_>) -> bool,
    ) -> Option<u32> {
        // SAFETY: the same contract.
        let (outcome, unmapped) = unsafe { self.walk(modules, start) };
        let mut readings = self.trail.iter();
        let replay = |source| readings.next().filter(|reading| reading.source == source).map(|r| r.value);
        let (fork, shared) = match self.trie.find(start.sp(), replay) {
            Lookup::Found(id) => return Some(id),
            Lookup::Missing(fork) if self.trie.has_room_for(&self.trail) => {
                (fork, self.trail.len() - readings.len())
            }
            // Full, or an earlier walk went another way from the same values because memory has since gone.
            _ => {
                self.forget();
                (Fork::root(start.sp()), 0)
            }
        };
        let id = self.trie.next_id();
        define(id, Stack { frames: self.unwinder.as_ref()?.frames(), whole: outcome.whole }).then(|| {
            self.trie.insert(fork, self.trail.get(shared..outcome.trail_len).unwrap_or_default());
            self.holds_unmapped |= unmapped;
            id
        })
    }

    /// Fills the trail, and also says whether a frame lies in no module.
    ///
    /// # Safety
    /// As for [`Self::learn`].
    unsafe fn walk(&mut self, modules: &Modules, start: &Start) -> (Outcome, bool) {
        let mut refreshed = false;
        loop {
            let unwinder = self.unwinder.get_or_insert_default();
            // SAFETY: the same contract.
            let outcome = unsafe { unwinder.walk(modules, start, self.bounds, Some(&mut self.trail)) };
            let unmapped =
                unwinder.frames().iter().any(|frame| matches!(frame.place(), Place::Unmapped { .. }));
            if unmapped && !refreshed {
                refreshed = true;
                modules.refresh();
                if modules.version() != self.version {
                    self.forget_if_stale(modules.version(), self.bounds);
                    continue;
                }
            }
            return (outcome, unmapped);
        }
    }
}
