//! Copies. Every kind is first put as a `CUDA_MEMCPY3D`, the form that graphs give back.

use simulated::tracing::{Kind, Location, Memory};

use crate::call::Call;
use crate::error::{Error, Result, ensure};
use crate::handle::Handle;
use crate::memory::{ARRAY, Address, Array, DEVICE, HOST, UNIFIED};
use crate::moment::Moment;
use crate::state::State;
use crate::stream::Stream;
use crate::work::Work;

/// An asynchronous copy from pageable memory returns at once only if it fits the staging buffer.
const STAGING_BYTES: u64 = 1 << 20;

/// The source or destination half of a `CUDA_MEMCPY3D` or `CUDA_MEMCPY3D_PEER`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Side {
    /// In bytes, rows and layers.
    pub offset: [usize; 3],
    pub level: usize,
    pub memory_type: u32,
    pub host: Address,
    pub device: Address,
    pub array: Handle<Array>,
    pub context: usize,
    pub pitch: usize,
    pub rows: usize,
}

impl Side {
    pub fn host(host: Address) -> Side {
        Side { memory_type: HOST, host, ..Side::default() }
    }

    pub fn device(device: Address) -> Side {
        Side { memory_type: DEVICE, device, ..Side::default() }
    }

    pub fn unified(device: Address) -> Side {
        Side { memory_type: UNIFIED, device, ..Side::default() }
    }

    pub fn array(array: Handle<Array>, offset: usize) -> Side {
        Side { memory_type: ARRAY, array, offset: [offset, 0, 0], ..Side::default() }
    }
}

/// `CUDA_MEMCPY3D`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Request {
    pub from: Side,
    pub to: Side,
    /// In bytes, rows and layers.
    pub extent: [usize; 3],
}

impl Request {
    pub fn linear(to: Side, from: Side, bytes: usize) -> Request {
        Request { from, to, extent: [bytes, 1, 1] }
    }
}

#[derive(Clone, Copy)]
struct Region {
    start: Address,
    row_stride: usize,
    layer_stride: usize,
    /// From the first byte to the last.
    reach: usize,
    location: Location,
}

impl Region {
    fn row(&self, row: usize, layer: usize) -> *mut u8 {
        (self.start.0 + layer * self.layer_stride + row * self.row_stride) as *mut u8
    }
}

/// A request that has been checked against the allocations.
#[derive(Clone, Copy)]
pub struct Transfer {
    pub request: Request,
    from: Region,
    to: Region,
}

impl Transfer {
    pub fn bytes(&self) -> u64 {
        self.request.extent.iter().product::<usize>() as u64
    }

    pub fn kind(&self) -> Kind {
        Kind::Copy { from: self.from.location, to: self.to.location, bytes: self.bytes() }
    }

    fn apply(&self) {
        let [width, rows, layers] = self.request.extent;
        for layer in 0..layers {
            for row in 0..rows {
                // SAFETY: each row is inside an allocation, or in memory that the program vouches for.
                unsafe { std::ptr::copy(self.from.row(row, layer), self.to.row(row, layer), width) };
            }
        }
    }
}

#[derive(Clone, Copy)]
pub enum Timing {
    /// In the default stream.
    Synchronous,
    In(Handle<Stream>),
}

impl Timing {
    pub fn stream(self) -> Handle<Stream> {
        match self {
            Timing::Synchronous => Handle::NULL,
            Timing::In(stream) => stream,
        }
    }
}

impl State {
    fn region(&self, side: &Side, extent: [usize; 3]) -> Result<Region> {
        let (base, pitch, rows) = match side.memory_type {
            HOST => (side.host, side.pitch, side.rows),
            DEVICE | UNIFIED => (side.device, side.pitch, side.rows),
            ARRAY => {
                let array = self.arrays.get(side.array)?;
                (array.start, array.shape.width * array.element_bytes, array.shape.height.max(1))
            }
            _ => return Err(Error::InvalidValue),
        };
        ensure(extent[1] <= 1 && extent[2] <= 1 || pitch >= extent[0], Error::InvalidValue)?;
        ensure(extent[2] <= 1 || rows >= extent[1], Error::InvalidValue)?;
        let layer_stride = pitch.saturating_mul(rows);
        let distance = |[x, y, z]: [usize; 3]| {
            x.saturating_add(y.saturating_mul(pitch)).saturating_add(z.saturating_mul(layer_stride))
        };
        let start = Address(base.0.saturating_add(distance(side.offset)));
        let reach = distance([extent[0], extent[1].saturating_sub(1), extent[2].saturating_sub(1)]);
        let location = self.locate(base, (start.0 - base.0).saturating_add(reach))?;
        ensure(side.memory_type != DEVICE || location.memory != Memory::Pageable, Error::InvalidValue)?;
        Ok(Region { start, row_stride: pitch, layer_stride, reach, location })
    }

    pub fn prepare_copy(&self, request: Request) -> Result<Box<Transfer>> {
        let (from, to) =
            (self.region(&request.from, request.extent)?, self.region(&request.to, request.extent)?);
        Ok(Box::new(Transfer { request, from, to }))
    }
}

impl Call<'_> {
    pub fn copy(&mut self, request: Request, timing: Timing) -> Result {
        let stream = self.use_stream(timing.stream())?;
        if request.extent.contains(&0) {
            return Ok(());
        }
        let transfer = self.state.prepare_copy(request)?;
        let (from, to) = (transfer.from.location.memory, transfer.to.location.memory);
        if matches!(timing, Timing::Synchronous) {
            self.state.forbid_in_capture(stream, Error::CaptureUnsupported)?;
        }
        if from.is_host() && to.is_host() && self.state.streams[stream].capturing.is_none() {
            // The CPU does this itself, in the stream's order.
            let backlog = self.state.backlog(stream);
            self.touch_memory(&backlog, Box::new(move || transfer.apply()));
            self.wait_for(&backlog);
            return Ok(());
        }
        let blocks = match timing {
            Timing::Synchronous => from.is_host() || to.is_host(),
            Timing::In(_) => {
                to == Memory::Pageable || from == Memory::Pageable && transfer.bytes() > STAGING_BYTES
            }
        };
        if let Some(end) = self.submit(stream, Work::Copy(transfer))?
            && blocks
        {
            self.wait_for(&end);
        }
        Ok(())
    }

    pub fn copy_linear(&mut self, to: Side, from: Side, bytes: usize, timing: Timing) -> Result {
        self.copy(Request::linear(to, from, bytes), timing)
    }

    pub fn move_bytes(&mut self, transfer: &Transfer, start: &Moment, in_graph: bool) {
        let may_stage = !in_graph && transfer.bytes() <= STAGING_BYTES;
        let mut transfer = *transfer;
        let mut staged = Vec::new();
        let from = &mut transfer.from;
        if may_stage && from.location.memory == Memory::Pageable && start.time().is_none() {
            // The program may reuse pageable memory as soon as the call returns.
            // SAFETY: the program vouches for the memory that it copies from.
            staged = unsafe { std::slice::from_raw_parts(from.row(0, 0), from.reach) }.to_vec();
            from.start = Address(staged.as_ptr() as usize);
        }
        let job = move || {
            transfer.apply();
            drop(staged);
        };
        self.touch_memory(start, Box::new(job));
    }
}
