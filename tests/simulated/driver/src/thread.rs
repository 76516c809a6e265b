//! What the driver keeps for each thread.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::LazyLock;

use crate::capture::Mode;
use crate::context::Context;
use crate::handle::Handle;
use crate::state::{Driver, State};
use crate::stream::Stream;

#[derive(Default)]
pub struct Thread {
    /// The last is current.
    pub contexts: Vec<Handle<Context>>,
    pub capture_mode: Mode,
    /// Its own default stream in each context.
    pub streams: Vec<(Handle<Context>, Handle<Stream>)>,
}

thread_local! {
    // No destructor, so that it still works in `atexit` handlers.
    static CURRENT: Cell<Handle<Thread>> = const { Cell::new(Handle::NULL) };
}

static EXIT_KEY: LazyLock<libc::pthread_key_t> = LazyLock::new(|| {
    let mut key = 0;
    // SAFETY: `key` is writable, and this library is never unloaded.
    assert_eq!(unsafe { libc::pthread_key_create(&mut key, Some(forget)) }, 0);
    key
});

pub fn current(state: &mut State) -> Handle<Thread> {
    if CURRENT.get() == Handle::NULL {
        CURRENT.set(state.threads.insert(Thread::default()));
        // SAFETY: the key exists. The value only has to be non-null for `forget` to run.
        unsafe { libc::pthread_setspecific(*EXIT_KEY, std::ptr::dangling()) };
    }
    CURRENT.get()
}

extern "C" fn forget(_: *mut c_void) {
    let Ok(driver) = Driver::get() else { return };
    if driver.fork.in_child() {
        return;
    }
    let mut state = driver.lock();
    let Ok(thread) = state.threads.remove(CURRENT.replace(Handle::NULL)) else { return };
    for (_, stream) in thread.streams {
        let _ = state.destroy_stream(stream);
    }
}
