//! One module's `.eh_frame` and its index.

use crate::arch::Framehop;
use crate::frame::{Frame, ModuleId};
use crate::modules::Bytes;
use framehop::{ExplicitModuleSectionInfo, Unwinder as _};
use gimli::{BaseAddresses, EhFrame, EhFrameHdr, EndianSlice, NativeEndian, UnwindSection as _};

pub(crate) type Reader<'a> = EndianSlice<'a, NativeEndian>;
pub(crate) type Function<'a> = gimli::FrameDescriptionEntry<Reader<'a>>;
pub(crate) type Context = gimli::UnwindContext<usize, Storage>;
pub(crate) type Row = gimli::UnwindTableRow<usize, Storage>;

const POINTER_SIZE: u8 = size_of::<usize>() as u8;

/// Fixed room for gimli's work, so that it never allocates. framehop's own choice takes 24 KB a thread.
pub(crate) struct Storage;

impl<O: gimli::ReaderOffset> gimli::UnwindContextStorage<O> for Storage {
    type Rules = [(gimli::Register, gimli::RegisterRule<O>); crate::arch::MAX_RULES];
    type Stack = [gimli::UnwindTableRow<O, Self>; 4];
}

impl<R: gimli::Reader> gimli::EvaluationStorage<R> for Storage {
    type Stack = [gimli::Value; 8];
    type ExpressionStack = [(R, R); 0];
    type Result = [gimli::Piece<R>; 1];
}

impl framehop::AllocationPolicy for Storage {
    type GimliUnwindContextStorage<O: gimli::ReaderOffset> = Self;
    type GimliEvaluationStorage<R: gimli::Reader> = Self;
}

/// Addresses here are the file's own.
#[derive(Clone)]
pub(crate) struct Section {
    pub address: u64,
    pub bytes: Bytes,
}

impl Section {
    fn range(&self) -> std::ops::Range<u64> {
        self.address..self.address + self.bytes.len() as u64
    }
}

pub(crate) struct Tables {
    index: Bytes,
    frames: Bytes,
    pub bases: BaseAddresses,
    /// Takes a [`Frame`]'s bits for addresses. Those are never reused, so its cached rules cannot go stale.
    pub framehop: Framehop,
}

impl Tables {
    pub fn new(module: ModuleId, index: Section, frames: Section) -> Self {
        let sections = ExplicitModuleSectionInfo {
            eh_frame_hdr_svma: Some(index.range()),
            eh_frame_hdr: Some(index.bytes.clone()),
            eh_frame_svma: Some(frames.range()),
            eh_frame: Some(frames.bytes.clone()),
            ..Default::default()
        };
        let [first, last] = [0, Frame::MAX_ADDRESS].map(|address| Frame::native(module, address).to_bits());
        let mut framehop = Framehop::new();
        framehop.add_module(framehop::Module::new(String::new(), first..last, first, sections));
        let bases = BaseAddresses::default().set_eh_frame_hdr(index.address).set_eh_frame(frames.address);
        Self { index: index.bytes, frames: frames.bytes, bases, framehop }
    }

    /// Where `.eh_frame` begins. Reads only the first bytes of the index.
    pub fn frames_address(index_address: u64, index: &[u8]) -> Option<u64> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(index_address);
        EhFrameHdr::new(index, NativeEndian).parse(&bases, POINTER_SIZE).ok()?.eh_frame_ptr().direct().ok()
    }

    pub fn frames(&self) -> EhFrame<Reader<'_>> {
        EhFrame::new(&self.frames, NativeEndian)
    }

    pub fn function(&self, address: u64) -> Option<Function<'_>> {
        let index = EhFrameHdr::new(&self.index, NativeEndian).parse(&self.bases, POINTER_SIZE).ok()?;
        index.table()?.fde_for_address(&self.frames(), &self.bases, address, EhFrame::cie_from_offset).ok()
    }

    pub fn row<'c>(
        &self,
        function: &Function<'_>,
        address: u64,
        context: &'c mut Context,
    ) -> Option<&'c Row> {
        function.unwind_info_for_address(&self.frames(), &self.bases, context, address).ok()
    }
}
