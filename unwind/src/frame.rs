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
    /// [`Modules::python_source`](crate::Modules::python_source) gives its names.
    Python(PythonFrame),
    /// The thread is blocked until it gets Python's GIL.
    GilWait,
    /// The frames beneath run on behalf of Python's garbage collector.
    GarbageCollection,
}

/// A line of a Python function. Names have the same numbers whichever code object they came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PythonFrame {
    pub(crate) function: u32,
    pub(crate) file: u32,
    pub(crate) line: u32,
}

impl PythonFrame {
    pub(crate) const NAME_BITS: u32 = 20;
    pub(crate) const MAX_LINE: u32 = (1 << (Frame::TAG_SHIFT - 2 * Self::NAME_BITS)) - 1;
}

/// A [`Place`] in one word. The top three bits are a tag, of which values 5 to 7 are free.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Frame(u64);

const ADDRESS_BITS: u32 = 40;
const UNMAPPED: u64 = 1 << Frame::TAG_SHIFT;
const PYTHON: u64 = 2 << Frame::TAG_SHIFT;

impl Frame {
    pub(crate) const GIL_WAIT: Self = Self(3 << Self::TAG_SHIFT);
    pub(crate) const GARBAGE_COLLECTION: Self = Self(4 << Self::TAG_SHIFT);
    pub(crate) const TAG_SHIFT: u32 = 61;
    pub(crate) const MAX_MODULES: usize = 1 << (Self::TAG_SHIFT - ADDRESS_BITS);
    pub(crate) const MAX_ADDRESS: u64 = (1 << ADDRESS_BITS) - 1;

    pub const fn native(module: ModuleId, address: u64) -> Self {
        Self(((module.0 as u64) << ADDRESS_BITS | address & Self::MAX_ADDRESS) % UNMAPPED)
    }

    pub const fn unmapped(address: u64) -> Self {
        Self(UNMAPPED | (address % UNMAPPED))
    }

    pub(crate) const fn python(frame: PythonFrame) -> Self {
        let (shift, PythonFrame { function, file, line }) = (PythonFrame::NAME_BITS, frame);
        Self(PYTHON | ((line as u64) << shift | file as u64) << shift | function as u64)
    }

    pub const fn place(self) -> Place {
        let bits = self.0 % UNMAPPED;
        match Self(self.0 - bits) {
            Self(0) => Place::Native {
                module: ModuleId((bits >> ADDRESS_BITS) as u32),
                address: bits & Self::MAX_ADDRESS,
            },
            Self(PYTHON) => {
                let names = 1 << PythonFrame::NAME_BITS;
                let (function, file, line) = (bits % names, bits / names % names, bits / names / names);
                Place::Python(PythonFrame { function: function as u32, file: file as u32, line: line as u32 })
            }
            Self::GIL_WAIT => Place::GilWait,
            Self::GARBAGE_COLLECTION => Place::GarbageCollection,
            _ => Place::Unmapped { address: bits },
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
            place => write!(f, "{place:?}"),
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
