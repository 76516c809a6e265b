//! Timeline events in, charges out. Ids are opaque, and there is no I/O and no clock.
#![forbid(unsafe_code)]

mod event;
mod outcome;

pub use event::*;
pub use outcome::*;
