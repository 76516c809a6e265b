//! Functions that a stream runs on the CPU. Neither clock sees them, so they are wrapped to time themselves.

use super::call::Call;
use super::driver::{Status, StreamHandle};
use crate::clock::{Clock, TicketKey, Timing};
use crate::os;

pub type HostFunction = unsafe extern "C" fn(data: usize);
pub type StreamCallback = unsafe extern "C" fn(stream: StreamHandle, status: Status, data: usize);

struct Wrapped<F> {
    function: F,
    data: usize,
    clock: &'static Clock,
    ticket: TicketKey,
}

impl<F> Wrapped<F> {
    /// # Safety
    /// `wrapped` was leaked by [`Call::host_function`], and is passed here once.
    unsafe fn run(wrapped: usize, call: impl FnOnce(F, usize)) {
        // SAFETY: promised by the caller.
        let Self { function, data, clock, ticket } = *unsafe { Box::from_raw(wrapped as *mut Self) };
        let start = os::now();
        call(function, data);
        let end = os::now();
        os::contain(|| clock.deliver([Timing::of(ticket, Some((start, end)))]));
    }
}

pub trait Callback: Copy {
    /// Takes a [`Wrapped`] as its data.
    const TIMED: Self;
}

impl Callback for HostFunction {
    const TIMED: Self = {
        unsafe extern "C" fn timed(wrapped: usize) {
            // SAFETY: the driver calls once, with the data that it was given.
            unsafe { Wrapped::<HostFunction>::run(wrapped, |function, data| function(data)) }
        }
        timed
    };
}

impl Callback for StreamCallback {
    const TIMED: Self = {
        unsafe extern "C" fn timed(stream: StreamHandle, status: Status, wrapped: usize) {
            // SAFETY: the driver calls once, with the data that it was given.
            unsafe {
                Wrapped::<StreamCallback>::run(wrapped, |function, data| function(stream, status, data))
            }
        }
        timed
    };
}

impl Call<'_> {
    /// A captured function runs at every replay, and is left as it is.
    pub fn host_function<F: Callback>(
        &mut self,
        stream: StreamHandle,
        function: F,
        data: usize,
        real: impl Fn(F, usize) -> Status,
    ) -> Option<()> {
        let (clock, lane, ticket) = (&self.gpu()?.clock, self.lane(stream)?, self.new_ticket());
        self.submit_host_work(lane, ticket, &mut || {
            let wrapped = Box::into_raw(Box::new(Wrapped { function, data, clock, ticket }));
            let status = real(F::TIMED, wrapped as usize);
            if status != Status::SUCCESS {
                // SAFETY: the driver did not take it.
                drop(unsafe { Box::from_raw(wrapped) });
            }
            status
        })
    }
}
