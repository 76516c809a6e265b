//! CUPTI serves one tool at a time. When the program reaches for it, we let go first.

use std::ffi::CStr;
use std::sync::atomic::Ordering;

use super::routes::Routes;
use crate::arch::{Arguments, Route};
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
        $(const _: () = {
            extern "C" fn decide(_: &mut Arguments, caller: usize) -> Route {
                static ROUTES: Routes = Routes::new(c_name!($name), CUPTI_LIBRARIES);
                os::contain(give_way);
                let target = os::contain(|| ROUTES.target(caller)).flatten();
                target.map_or(Route::answer(CUPTI_ERROR_NOT_INITIALIZED), Route::jump)
            }
            detour!(#[unsafe(no_mangle)] $name => decide);
        };)*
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
