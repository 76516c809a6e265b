//! What works before `cuInit`, above all the finding of other functions.

use std::ffi::{c_char, c_void};

use simulated::ffi::{In, Out};

use super::Export;
use crate::error::{self, Error, Result, ensure};
use crate::state::Driver;

const VERSION: i32 = 13000;
const PER_THREAD_FLAG: u64 = 2;

/// `CUdriverProcAddressQueryResult`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
enum Status {
    Found,
    NoSuchSymbol,
    VersionTooLow,
}

fn base_name(export: &Export) -> &[u8] {
    let name = export.legacy.name.to_bytes();
    name.split(|byte| *byte == b'_').next().unwrap_or(name)
}

fn look_up(name: In<c_char>, address: Out<*const c_void>, version: i32, flags: u64) -> Result<Status> {
    ensure(version <= VERSION && flags <= PER_THREAD_FLAG, Error::InvalidValue)?;
    let name = name.text()?.to_bytes();
    let namesakes = || super::exports().filter(|export| base_name(export) == name);
    let Some(export) = namesakes().filter(|export| export.since <= version).max_by_key(|export| export.since)
    else {
        address.write(std::ptr::null())?;
        return Ok(if namesakes().count() == 0 { Status::NoSuchSymbol } else { Status::VersionTooLow });
    };
    address.write(export.per_thread.filter(|_| flags == PER_THREAD_FLAG).unwrap_or(export.legacy).address)?;
    Ok(Status::Found)
}

fn error_name(code: i32, text: Out<*const c_char>) -> Result {
    let name = error::name(code);
    text.write(name.map_or(std::ptr::null(), |name| name.as_ptr()))?;
    ensure(name.is_some(), Error::InvalidValue)
}

api! {
    crate::call::anytime;

    fn cuInit(_, flags: u32) { ensure(flags == 0, Error::InvalidValue).and_then(|()| Driver::initialize()) }
    fn cuDriverGetVersion(_, version: Out<i32>) { Ok(version.write(VERSION)?) }
    fn cuGetErrorName(_, code: i32, text: Out<*const c_char>) { error_name(code, text) }
    fn cuGetErrorString(_, code: i32, text: Out<*const c_char>) { error_name(code, text) }
    fn cuGetProcAddress(_, name: In<c_char>, address: Out<*const c_void>, version: i32, flags: u64) since 11030 {
        ensure(look_up(name, address, version, flags)? == Status::Found, Error::NotFound)
    }
    fn cuGetProcAddress_v2(
        _, name: In<c_char>, address: Out<*const c_void>, version: i32, flags: u64, status: Out<Status>
    ) since 12000 {
        look_up(name, address, version, flags).map(|outcome| status.offer(outcome))
    }
}
