//! Signals by number, since nix has no names for the real-time ones.

use std::mem::MaybeUninit;
use std::time::Duration;
use std::{io, ptr};

use libc::c_int;
use nix::sys::signal::SigSet;
use nix::sys::time::TimeSpec;
use nix::unistd::Pid;

#[derive(Clone, Copy)]
pub struct Delivery {
    pub signal: c_int,
    /// None if the kernel sent it.
    pub sender: Option<Pid>,
    /// What `sigqueue` sent along.
    value: Option<libc::sigval>,
}

impl Delivery {
    pub fn send_to(self, process: Pid) {
        // A parent outside this pid namespace shows as 0, which to `kill` means the whole group.
        if process.as_raw() <= 0 {
            return;
        }
        match self.value {
            // SAFETY: the value is passed on as bits, and never followed as a pointer.
            Some(value) => unsafe { libc::sigqueue(process.as_raw(), self.signal, value) },
            // SAFETY: the call takes no pointer.
            None => unsafe { libc::kill(process.as_raw(), self.signal) },
        };
    }
}

/// Waits for any blocked signal.
pub fn next() -> io::Result<Delivery> {
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    // SAFETY: both pointers are valid for the call.
    while unsafe { libc::sigwaitinfo(SigSet::all().as_ref(), info.as_mut_ptr()) } < 0 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    // SAFETY: the structure began as zeros, and any bits are a valid pid and value.
    let (info, pid, value) =
        unsafe { (info.assume_init(), info.assume_init().si_pid(), info.assume_init().si_value()) };
    Ok(Delivery {
        signal: info.si_signo,
        sender: [libc::SI_USER, libc::SI_QUEUE].contains(&info.si_code).then(|| Pid::from_raw(pid)),
        value: (info.si_code == libc::SI_QUEUE).then_some(value),
    })
}

/// Whether this blocked signal is pending, or comes within the time. It is then no longer pending.
pub fn take(signal: c_int, patience: Duration) -> bool {
    // SAFETY: the set and the time are valid for the call, and the information may be null.
    unsafe { libc::sigtimedwait(&only(signal), ptr::null_mut(), TimeSpec::from(patience).as_ref()) == signal }
}

/// Lets a blocked signal have its effect on this process.
pub fn suffer(signal: c_int) {
    // SAFETY: the set is valid for each call, and the old mask may be null.
    unsafe {
        libc::raise(signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only(signal), ptr::null_mut());
        libc::pthread_sigmask(libc::SIG_BLOCK, &only(signal), ptr::null_mut());
    }
}

/// Ignores a signal or gives it its default action, and returns whether it was ignored before.
pub fn set_ignored(signal: c_int, ignored: bool) -> bool {
    // SAFETY: neither disposition runs any code.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) == libc::SIG_IGN }
}

fn only(signal: c_int) -> libc::sigset_t {
    let mut set = *SigSet::empty().as_ref();
    // SAFETY: the set is initialised, and a number out of range is refused.
    unsafe { libc::sigaddset(&mut set, signal) };
    set
}
