//! Recognising a Python stack at a hot call, in a few nanoseconds a frame.

use super::chain::MAX_STEPS;
use super::layout::Layout;
use super::{lifetimes, mix};

#[derive(Clone, Copy)]
pub(crate) struct Fingerprinter {
    layout: Layout,
    /// `Py_IsInitialized` and `PyGILState_GetThisThreadState`, neither of which needs the GIL.
    is_initialized: u64,
    own_state: u64,
}

impl Fingerprinter {
    pub(super) fn new(layout: Layout, is_initialized: u64, own_state: u64) -> Self {
        Self { layout, is_initialized, own_state }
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

    /// A hash of every frame's code and instruction.
    ///
    /// # Safety
    /// `thread` must come from [`Self::thread`], and this must not be a signal handler: the chain is whole
    /// whenever the interpreter has called out, and only then.
    #[inline]
    pub unsafe fn of(&self, thread: u64) -> u64 {
        let layout = &self.layout;
        // SAFETY: used only on the thread's state and the frames that it is running, which nobody else frees.
        let field = |object: u64, offset: u64| unsafe { ((object + offset) as *const u64).read() };
        let mut frame = match thread {
            0 => 0,
            _ if layout.evaluations_hold_frames() => {
                field(field(thread, layout.thread_evaluation), layout.evaluation_frame)
            }
            _ => field(thread, layout.thread_frame),
        };
        let (mut hash, mut steps, instruction_mask) = (0, 0, layout.instruction_mask());
        while frame != 0 && steps < MAX_STEPS {
            let code = field(frame, layout.frame_code) & !layout.frame_code_tag;
            let instruction = field(frame, layout.frame_instruction) & instruction_mask;
            hash = mix(hash ^ instruction, lifetimes::identity(code));
            (frame, steps) = (field(frame, layout.frame_previous), steps + 1);
        }
        hash
    }
}
