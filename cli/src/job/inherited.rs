//! The state that this process was started with and has to change, so that the job can have it back.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use nix::sys::signal::{SigSet, SigmaskHow};

use super::signals::set_ignored;

// Before `main`, Rust's runtime ignores SIGPIPE and opens /dev/null in place of closed standard streams.
static PIPE_IGNORED: AtomicBool = AtomicBool::new(false);
static STREAM_CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

// SAFETY: the section holds pointers to functions like this one, which needs nothing of Rust's runtime.
#[unsafe(link_section = ".init_array")]
#[used]
static BEFORE_THE_RUNTIME: extern "C" fn() = record;

extern "C" fn record() {
    PIPE_IGNORED.store(set_ignored(libc::SIGPIPE, true), Relaxed);
    for (descriptor, closed) in (0..).zip(&STREAM_CLOSED) {
        // SAFETY: this request takes no pointer, and changes nothing.
        closed.store(unsafe { libc::fcntl(descriptor, libc::F_GETFD) } < 0, Relaxed);
    }
}

#[derive(Clone, Copy)]
pub struct Inherited {
    mask: SigSet,
    children_ignored: bool,
}

impl Inherited {
    /// Blocks every signal, and makes sure that a child's status can be waited for.
    pub fn take_over() -> io::Result<Inherited> {
        let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        Ok(Inherited { mask, children_ignored: set_ignored(libc::SIGCHLD, false) })
    }

    /// For the child, between `fork` and `exec`.
    pub fn restore(self) -> io::Result<()> {
        set_ignored(libc::SIGPIPE, PIPE_IGNORED.load(Relaxed));
        set_ignored(libc::SIGCHLD, self.children_ignored);
        for (descriptor, _) in (0..).zip(&STREAM_CLOSED).filter(|(_, closed)| closed.load(Relaxed)) {
            // SAFETY: it is the runtime's stand-in, which nothing uses before `exec`.
            unsafe { libc::close(descriptor) };
        }
        Ok(self.mask.thread_set_mask()?)
    }
}
