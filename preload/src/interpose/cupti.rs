//! CUPTI serves one tool at a time. When the program reaches for it, we let go first.

use std::ffi::CStr;
use std::sync::atomic::Ordering;

use super::routes::pass_through;
use crate::clock::CUPTI_LIBRARIES;
use crate::os;
use crate::thread::Thread;

const CUPTI_ERROR_NOT_INITIALIZED: usize = 15;

pub fn give_way() {
    let Some(thread) = Thread::adopt().filter(|_| !Thread::acts_for_us()) else { return };
    thread.process.wants_cupti.store(true, Ordering::SeqCst);
    if let Some(gpu) = thread.process.gpu.get() {
        thread.as_ours(|_| gpu.clock.release_cupti());
    }
}

macro_rules! entry_points {
    ($($name:ident)*) => {
        pub const EXPORTS: &[&CStr] = &[$(c_name!($name)),*];
        $(pass_through!($name, CUPTI_LIBRARIES, CUPTI_ERROR_NOT_INITIALIZED, os::contain(give_way));)*
    };
}

entry_points! {
    cuptiSubscribe
    cuptiSubscribe_v2
    cuptiActivityRegisterCallbacks
    cuptiActivityRegisterTimestampCallback
    cuptiActivityEnable
    cuptiActivityEnableContext
    cuptiFinalize
}
