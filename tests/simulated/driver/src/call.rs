//! The course of one call: checks, the work under the lock, then whatever is slow, outside it.

use std::ffi::{CStr, c_void};
use std::sync::OnceLock;

use simulated::time::Time;
use simulated::tracing::CallbackId;

use crate::error::{self, Error, Result, ensure};
use crate::handle::Handle;
use crate::host::{self, Job};
use crate::memory::Mapping;
use crate::moment::Moment;
use crate::state::{Driver, State};
use crate::thread::{self, Thread};
use crate::trace::{self, Scheduled};

/// `CU_CTX_SCHED_BLOCKING_SYNC`.
const SLEEPING_CONTEXT: u32 = 4;
/// What still works in a context after a kernel has trapped.
const SPARED_BY_FAULTS: &[&str] =
    &["cuDevice", "cuCtxGet", "cuCtxSetCurrent", "cuCtxPush", "cuCtxPop", "cuCtxDestroy"];

/// An exported function.
pub struct Entry {
    pub name: &'static CStr,
    /// Whether a null stream means the thread's own.
    pub per_thread: bool,
    pub callback: OnceLock<CallbackId>,
}

pub struct Call<'a> {
    pub state: &'a mut State,
    pub driver: &'static Driver,
    pub thread: Handle<Thread>,
    pub per_thread: bool,
    /// Present while CUPTI is attached.
    pub correlation: Option<u32>,
    pub later: Afterwards,
}

/// What a call does once it has let go of the lock, in this order.
#[derive(Default)]
pub struct Afterwards {
    pub traces: Vec<Scheduled>,
    pub jobs: Vec<Job>,
    pub wait: Option<Moment>,
    /// Whether the wait gives up the core. Like the real driver's, by default it spins.
    pub sleeps: bool,
    pub unmap: Vec<Mapping>,
}

impl Call<'_> {
    fn fault_in_the_way_of(&self, entry: &Entry) -> Option<Moment> {
        let fault = self.context(Handle::NULL).ok()?.fault.clone()?;
        let spared =
            SPARED_BY_FAULTS.iter().any(|prefix| entry.name.to_bytes().starts_with(prefix.as_bytes()));
        (!spared).then_some(fault)
    }

    /// Keeps the call from returning before this moment.
    pub fn wait_for(&mut self, moment: &Moment) {
        self.later.wait.get_or_insert_default().join(moment);
        if let Ok(context) = self.current_context() {
            self.later.sleeps |= self.state.contexts[context].flags & SLEEPING_CONTEXT != 0;
        }
    }
}

impl Afterwards {
    fn finish(self, driver: &Driver) {
        for scheduled in self.traces {
            scheduled.report(driver);
        }
        for job in self.jobs {
            job();
        }
        if let Some(moment) = self.wait {
            wait_until(host::resolve(driver, &moment), self.sleeps || driver.always_sleeps);
        }
        drop(self.unmap);
    }
}

fn wait_until(time: Time, sleeps: bool) {
    while let Some(remaining) = time.remaining() {
        if sleeps { std::thread::sleep(remaining) } else { std::hint::spin_loop() }
    }
}

/// Runs a function that needs `cuInit`.
pub fn initialized(entry: &Entry, arguments: *const c_void, body: impl FnOnce(&mut Call) -> Result) -> i32 {
    let admitted = Driver::get().and_then(|driver| {
        ensure(!driver.fork.refuses(entry.name), Error::NotInitialized)?;
        ensure(!host::is_this_thread(), Error::NotPermitted)?;
        Ok(driver)
    });
    let driver = match admitted {
        Ok(driver) => driver,
        Err(error) => return error as i32,
    };
    trace::around(driver, entry, arguments, |correlation| {
        let mut state = driver.lock();
        let thread = thread::current(&mut state);
        let (per_thread, later) = (entry.per_thread, Afterwards::default());
        let mut call = Call { state: &mut state, driver, thread, per_thread, correlation, later };
        let fault = call.fault_in_the_way_of(entry);
        let unharmed =
            || ensure(!fault.as_ref().is_some_and(|at| at.has_come(Time::now())), Error::LaunchFailed);
        let result = unharmed().and_then(|()| body(&mut call));
        let (waits, later) = (call.later.wait.is_some(), call.later);
        drop(state);
        later.finish(driver);
        error::code(if waits { result.and_then(|()| unharmed()) } else { result })
    })
}

/// Runs a function that works before `cuInit`.
pub fn anytime(_: &Entry, _: *const c_void, body: impl FnOnce(()) -> Result) -> i32 {
    error::code(body(()))
}
