//! Frames and stacks, in a form that stays meaningful after their code is unloaded.

use std::fmt;

/// A deeper stack keeps its innermost frames and is marked partial.
pub const MAX_FRAMES: usize = 1024;

/// A loaded file. Ids are dense, and a file that is loaded again gets the id that it had.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(pub u32);

/// Where a frame's code lies. A return address is moved back by one, so that it falls in its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// `address` is the file's own virtual address, whatever the load address was.
    Native { module: ModuleId, address: u64 },
    /// Code in no known file: a JIT's, or that of a library loaded since the last refresh.
    Unmapped { address: u64 },
}

/// A [`Place`] in one word. The top three bits are a tag, of which values 2 to 7 are free.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame(u64);

const ADDRESS_BITS: u32 = 40;
const UNMAPPED: u64 = 1 << Frame::TAG_SHIFT;

impl Frame {
    pub(crate) const TAG_SHIFT: u32 = 61;
    pub(crate) const MAX_MODULES: usize = 1 << (Self::TAG_SHIFT - ADDRESS_BITS);
    pub(crate) const MAX_ADDRESS: u64 = (1 << ADDRESS_BITS) - 1;

    pub const fn native(module: ModuleId, address: u64) -> Self {
        Self(((module.0 as u64) << ADDRESS_BITS | address & Self::MAX_ADDRESS) % UNMAPPED)
    }

    pub const fn unmapped(address: u64) -> Self {
        Self(UNMAPPED | (address % UNMAPPED))
    }

    pub const fn place(self) -> Place {
        if self.0 < UNMAPPED {
            let module = ModuleId((self.0 >> ADDRESS_BITS) as u32);
            Place::Native { module, address: self.0 & Self::MAX_ADDRESS }
        } else {
            Place::Unmapped { address: self.0 % UNMAPPED }
        }
    }

    pub const fn to_bits(self) -> u64 {
        self.0
    }

    pub const fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

impl fmt::Debug for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.place() {
            Place::Native { module, address } => write!(f, "module{}+{address:#x}", module.0),
            Place::Unmapped { address } => write!(f, "{address:#x}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stack<'a> {
    /// Leaf first.
    pub frames: &'a [Frame],
    /// Whether the walk reached the function in which the thread began.
    pub whole: bool,
}
