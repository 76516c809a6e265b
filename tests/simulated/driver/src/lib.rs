//! A `libcuda.so.1` that needs no GPU.
//!
//! Nothing runs on the simulated device. Each operation's start and end are computed as it is
//! submitted, and a wait lasts until the clock reaches the end. So timings are exact however loaded
//! the machine is. Only host functions really run; [`moment`] says how work queues behind them.

mod api;
mod call;
mod capture;
mod context;
mod copy;
mod error;
mod event;
mod graph;
mod handle;
mod host;
mod kernel;
mod memory;
mod memset;
mod moment;
mod state;
mod stream;
mod thread;
mod trace;
mod work;
