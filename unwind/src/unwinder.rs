//! The entry point for samples.

use crate::arch::Start;
use crate::bounds::StackBounds;
use crate::cursor::{Cursor, Reading};
use crate::frame::{Frame, Stack};
use crate::memory::{Block, Memory};
use crate::modules::Modules;
use crate::walk::{Outcome, Scratch, Walk};

/// The memory that unwinding needs, about 27 KB. Each thread that unwinds has its own.
pub struct Unwinder {
    scratch: Scratch,
    block: Box<Block>,
}

impl Default for Unwinder {
    fn default() -> Self {
        Self::new()
    }
}

impl Unwinder {
    pub fn new() -> Self {
        Self { scratch: Scratch::new(), block: Box::new([0; size_of::<Block>()]) }
    }

    /// Walks the stack from `start`. Async-signal-safe, and leaves `errno` alone.
    ///
    /// # Safety
    /// Unless `start` is [`Start::blocked`], it must describe a live frame of the calling thread, and `bounds`
    /// must be that thread's or [`StackBounds::UNKNOWN`]. With a blocked start any values are safe.
    pub unsafe fn unwind(&mut self, modules: &Modules, start: Start, bounds: StackBounds) -> Stack<'_> {
        // SAFETY: the same contract.
        let outcome = unsafe { self.walk(modules, &start, bounds, None) };
        Stack { frames: self.frames(), whole: outcome.whole }
    }

    /// # Safety
    /// As for [`Self::unwind`].
    pub(crate) unsafe fn walk(
        &mut self,
        modules: &Modules,
        start: &Start,
        bounds: StackBounds,
        trail: Option<&mut Vec<Reading>>,
    ) -> Outcome {
        let trusted = if start.is_own_thread() { bounds.in_use(start.sp()) } else { 0..0 };
        // SAFETY: the calling thread's stack is mapped from any live frame up to its top.
        let memory = unsafe { Memory::new(trusted, &mut self.block) };
        let snapshot = modules.snapshot();
        Walk::new(&snapshot, modules.shapes(), &mut self.scratch, Cursor::new(start, memory, trail), bounds)
            .run()
    }

    pub(crate) fn frames(&self) -> &[Frame] {
        &self.scratch.frames
    }

    pub(crate) fn guarded_memory(&mut self) -> Memory<'_> {
        Memory::guarded(&mut self.block)
    }
}
