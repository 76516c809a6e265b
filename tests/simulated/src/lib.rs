//! What the simulated driver, runtime and CUPTI share.

mod errors;
pub mod ffi;
pub mod process;
pub mod time;
pub mod tracing;
