//! The charges of one or more threads, with all that is needed to read them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Threads {
    pub metrics: Vec<MetricInfo>,
    pub modules: Vec<Module>,
    pub frames: Vec<Frame>,
    /// A calling-context tree. Parents come before their children.
    pub nodes: Vec<Node>,
    pub threads: Vec<Thread>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct MetricInfo {
    pub name: String,
    /// `ns`, `bytes` or `count`.
    pub unit: String,
    pub meaning: String,
}

/// An executable or shared library, with enough to tell it from another build.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Module {
    /// Bytes, since a path need not be UTF-8.
    pub path: Vec<u8>,
    /// Empty if it has none; then size and time identify it.
    pub build_id: Vec<u8>,
    pub size: u64,
    pub modified_ns: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frame {
    /// `address` is the ELF virtual address, inside the instruction (a return address is moved back by one).
    Native { module: u32, address: u64 },
    /// Code in no module, such as a JIT's.
    Unmapped { address: u64 },
    /// The CUDA function that was called, such as `cuLaunchKernel`.
    Call(String),
    /// A kernel's name, still mangled.
    Kernel(String),
    /// Any other operation: `memcpy HtoD`, `memcpy DtoH (pageable)`, `memset`, `graph`, `host function`.
    Operation(String),
    /// A bracketed remark. At the root: `[whyidle]`, `[partial stack]`, `[unattributed]`. At the leaf:
    /// `[unsampled]`, `[unknown work]`, `[launch latency]`.
    Remark(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Node {
    pub parent: Option<u32>,
    pub frame: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Thread {
    /// In order of appearance within the process; the main thread is 0.
    pub number: u32,
    /// Zero where this entry stands for many short-lived threads.
    pub tid: u32,
    pub name: String,
    pub rows: Vec<Row>,
}

/// An amount charged to exactly this node, not to its descendants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Row {
    pub node: u32,
    pub metric: u16,
    pub device: Option<u16>,
    /// 0 is the legacy default stream, and [`OTHER_STREAMS`] all those past the limit.
    pub stream: Option<u16>,
    pub amount: u64,
}

pub const OTHER_STREAMS: u16 = u16::MAX;
