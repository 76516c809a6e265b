//! Recognising a Python stack at a hot call, in a few nanoseconds a frame.

use super::chain::MAX_STEPS;
use super::layout::Layout;
use super::lifetimes;
use crate::hash::mix;

/// Holds its own few offsets, in less than a cache line.
#[derive(Clone, Copy)]
pub(crate) struct Fingerprinter {
    /// `Py_IsInitialized` and `PyGILState_GetThisThreadState`, neither of which needs the GIL.
    is_initialized: u64,
    own_state: u64,
    instruction_mask: u64,
    /// Where the state points to the evaluation that holds its innermost frame, if one does.
    evaluation: Option<u32>,
    innermost: u32,
    previous: u32,
    code: u32,
    code_tag: u32,
    instruction: u32,
}

impl Fingerprinter {
    pub(super) fn new(layout: &Layout, is_initialized: u64, own_state: u64) -> Self {
        let indirect = layout.evaluations_hold_frames();
        Self {
            is_initialized,
            own_state,
            instruction_mask: layout.instruction_mask(),
            evaluation: indirect.then_some(layout.thread_evaluation as u32),
            innermost: if indirect { layout.evaluation_frame } else { layout.thread_frame } as u32,
            previous: layout.frame_previous as u32,
            code: layout.frame_code as u32,
            code_tag: layout.frame_code_tag as u32,
            instruction: layout.frame_instruction as u32,
        }
    }

    /// The calling thread's state, or zero.
    ///
    /// # Safety
    /// The interpreter must be loaded and relocated.
    #[inline]
    pub unsafe fn thread(&self) -> u64 {
        // SAFETY: the functions' own types.
        unsafe {
            // Finalization frees the states of daemon threads that are still running.
            if std::mem::transmute::<u64, extern "C" fn() -> i32>(self.is_initialized)() == 0 {
                return 0;
            }
            std::mem::transmute::<u64, extern "C" fn() -> u64>(self.own_state)()
        }
    }

    /// A hash of every frame's code and instruction, which holds until one of those code objects is freed.
    ///
    /// # Safety
    /// The interpreter must be loaded and relocated, and this must not be a signal handler: the chain is whole
    /// whenever the interpreter has called out, and only then.
    pub unsafe fn lasting(&self) -> u64 {
        // SAFETY: the same contract.
        unsafe { self.hash(0, lifetimes::identity) }
    }

    /// The same with no table to consult, so it changes whenever any code object that was looked at is freed.
    ///
    /// # Safety
    /// As for [`Self::lasting`].
    #[inline(always)]
    pub unsafe fn quick(&self) -> u64 {
        // SAFETY: the same contract.
        unsafe { self.hash(mix(lifetimes::retirements(), 0), |code| code) }
    }

    /// # Safety
    /// As for [`Self::lasting`].
    #[inline(always)]
    unsafe fn hash(&self, mut hash: u64, identity: impl Fn(u64) -> u64) -> u64 {
        // SAFETY: used only on the thread's state and the frames that it is running, which nobody else frees.
        let field = |object: u64, offset: u32| unsafe { ((object + u64::from(offset)) as *const u64).read() };
        // SAFETY: the same contract.
        let mut frame = match unsafe { self.thread() } {
            0 => 0,
            thread => field(self.evaluation.map_or(thread, |at| field(thread, at)), self.innermost),
        };
        let mut steps = 0;
        while frame != 0 && steps < MAX_STEPS {
            let code = field(frame, self.code) & !u64::from(self.code_tag);
            hash = mix(hash ^ field(frame, self.instruction) & self.instruction_mask, identity(code));
            (frame, steps) = (field(frame, self.previous), steps + 1);
        }
        hash
    }
}
