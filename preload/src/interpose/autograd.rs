//! PyTorch runs a backward pass on threads of its own, which have no Python frames. Two of its functions
//! tell which threads those are, and which line asked for the pass.

use std::collections::VecDeque;
use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use whyidle_blame::Time;
use whyidle_profile::Interner;
use whyidle_unwind::{Frame, RememberedStacks, Stack, Start};

use super::routes::pass_through;
use crate::os::{self, lock};
use crate::ranges::PathId;
use crate::thread::Thread;

const LIBRARIES: &[&CStr] = &[c"libtorch_cpu.so"];
/// Far more than can begin before the collector next looks.
const PASSES_KEPT: usize = 1024;
const MAX_STACKS: usize = 4096;

/// A place that calls `backward()`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CallerId(u32);

#[derive(Clone, Copy)]
pub struct Pass {
    pub caller: CallerId,
    pub ranges: PathId,
}

#[derive(Default)]
pub struct BackwardPasses(Mutex<Log>);

#[derive(Default)]
struct Log {
    /// Frames, and whether they are whole.
    stacks: Interner<(Box<[Frame]>, bool)>,
    passes: VecDeque<(Time, Pass)>,
}

/// One thread's memory of the places from which it has called `backward()`.
#[derive(Default)]
pub struct BackwardCallers {
    stacks: RememberedStacks,
    ids: Vec<Option<CallerId>>,
}

impl BackwardPasses {
    /// The latest pass begun by then. Passes that several threads run at once are not told apart.
    pub fn at(&self, time: Time) -> Option<Pass> {
        lock(&self.0).passes.iter().rev().find(|(began, _)| *began <= time).map(|&(_, pass)| pass)
    }

    pub fn stack<T>(&self, caller: CallerId, read: impl FnOnce(Stack<'_>) -> T) -> T {
        let (frames, whole) = lock(&self.0).stacks.values()[caller.0 as usize].clone();
        read(Stack { frames: &frames, whole })
    }
}

fn begin_pass(thread: &Thread) {
    // A checkpoint's pass within a pass belongs to the outer one's line.
    if thread.shared.runs_backward.load(Ordering::Relaxed) {
        return;
    }
    let start = Start::here();
    thread.as_ours(|caller| {
        let (BackwardCallers { stacks, ids }, log) = (&mut caller.backward, &thread.process.backward.0);
        let define = |id: u32, stack: Stack<'_>| {
            let known = &mut lock(log).stacks;
            ids.resize(ids.len().max(id as usize + 1), None);
            let has_room = known.values().len() < MAX_STACKS;
            ids[id as usize] = has_room.then(|| CallerId(known.intern((stack.frames.into(), stack.whole))));
            true
        };
        // SAFETY: the start and the bounds are this thread's.
        let id = unsafe { stacks.capture(thread.process.modules, &start, thread.shared.stack, define) }?;
        let pass = ids[id as usize].map(|caller| Pass { caller, ranges: thread.shared.ranges.path() });
        let passes = &mut lock(log).passes;
        if pass.is_none() {
            // Better under no line than under another's.
            passes.clear();
        } else if passes.len() == PASSES_KEPT {
            passes.pop_front();
        }
        pass.map(|pass| passes.push_back((os::now(), pass)))
    });
}

fn become_worker(thread: &Thread) {
    thread.shared.runs_backward.store(true, Ordering::Release);
}

macro_rules! noticed {
    ($($name:ident => $notice:ident;)*) => {$(
        pass_through!($name, LIBRARIES, 0, os::contain(|| Thread::current().map($notice)));
    )*};
}

// `torch::autograd::Engine::execute` and `thread_init`. A release that changes them is simply not matched.
noticed! {
    _ZN5torch8autograd6Engine7executeERKSt6vectorINS0_4EdgeESaIS3_EERKS2_IN2at6TensorESaIS9_EEbbbS7_ => begin_pass;
    _ZN5torch8autograd6Engine11thread_initEiRKSt10shared_ptrINS0_10ReadyQueueEEb => become_worker;
}
