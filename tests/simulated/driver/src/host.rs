//! Host functions, which run one at a time on a thread of the driver, and what waits for them.

use std::cell::Cell;
use std::sync::Arc;

use simulated::time::Time;

use crate::call::Call;
use crate::moment::{HostReturn, Moment};
use crate::state::Driver;

pub type HostFunction = Arc<dyn Fn() + Send + Sync>;
pub type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct HostQueue {
    has_thread: bool,
    functions: Vec<(Moment, HostFunction, HostReturn)>,
    deferred: Vec<(Moment, Job)>,
}

impl HostQueue {
    /// Runs a job as soon as every host function before `moment` has returned.
    pub fn defer(&mut self, moment: Moment, job: Job) {
        self.deferred.push((moment, job));
    }

    /// The position and start of the function that is due first.
    fn next(&self) -> Option<(usize, Time)> {
        let starts = self.functions.iter().enumerate();
        starts.filter_map(|(index, (start, ..))| Some((index, start.time()?))).min_by_key(|(_, start)| *start)
    }
}

impl Call<'_> {
    /// Returns when the function will have returned.
    pub fn queue_host_function(&mut self, start: Moment, function: HostFunction) -> Moment {
        self.catch_up();
        let returned = HostReturn::default();
        self.state.host.functions.push((start, function, returned.clone()));
        let driver = self.driver;
        if !std::mem::replace(&mut self.state.host.has_thread, true) {
            self.later.jobs.push(Box::new(move || drop(std::thread::spawn(move || serve(driver)))));
        }
        driver.host_progress.notify_all();
        Moment::after(returned)
    }

    /// Touches memory for an operation. Kernels touch none, so only a host function can delay that.
    pub fn touch_memory(&mut self, start: &Moment, job: Job) {
        if start.time().is_some() {
            self.later.jobs.push(job);
        } else {
            self.catch_up();
            self.state.host.defer(start.clone(), job);
        }
    }

    /// Moves the bytes of a graph's earlier nodes now, before the host thread can get ahead of them.
    fn catch_up(&mut self) {
        self.later.jobs.drain(..).for_each(|job| job());
    }
}

thread_local! {
    static IS_HOST_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Whether the caller is inside a host function, where CUDA calls are forbidden.
pub fn is_this_thread() -> bool {
    IS_HOST_THREAD.get()
}

/// Blocks until a moment's time is known, and the jobs deferred until then are done.
pub fn resolve(driver: &Driver, moment: &Moment) -> Time {
    let mut state = driver.lock();
    loop {
        match moment.time() {
            Some(time) => return time,
            None => state = driver.host_progress.wait(state).unwrap(),
        }
    }
}

fn serve(driver: &Driver) {
    let mut state = driver.lock();
    loop {
        let Some((index, start)) = state.host.next() else {
            state = driver.host_progress.wait(state).unwrap();
            continue;
        };
        if let Some(remaining) = start.remaining() {
            state = driver.host_progress.wait_timeout(state, remaining).unwrap().0;
            continue;
        }
        let (_, function, returned) = state.host.functions.remove(index);
        drop(state);
        IS_HOST_THREAD.set(true);
        function();
        state = driver.lock();
        returned.get_or_init(Time::now);
        for (_, job) in state.host.deferred.extract_if(.., |(moment, _)| moment.time().is_some()) {
            job();
        }
        driver.host_progress.notify_all();
    }
}
