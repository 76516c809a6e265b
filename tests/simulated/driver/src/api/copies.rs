//! Copies of every shape.

use simulated::ffi::{In, Out};

use crate::call::Call;
use crate::copy::Timing::{self, Synchronous};
use crate::copy::{Request, Side};
use crate::error::{Error, Result, ensure};
use crate::handle::Handle;
use crate::memory::Address;
use crate::stream::Ordering;

type Array = Handle<crate::memory::Array>;
type Stream = Handle<crate::stream::Stream>;

/// Half of a `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct FlatSide {
    offset: [usize; 2],
    memory_type: u32,
    host: Address,
    device: Address,
    array: Array,
    pitch: usize,
}

/// `CUDA_MEMCPY2D`.
#[derive(Clone, Copy)]
#[repr(C)]
struct FlatRequest {
    from: FlatSide,
    to: FlatSide,
    width: usize,
    rows: usize,
}

fn copy_flat(call: &mut Call, request: In<FlatRequest>, timing: Timing) -> Result {
    let FlatRequest { from, to, width, rows } = request.read()?;
    let [from, to] =
        [from, to].map(|FlatSide { offset: [x, y], memory_type, host, device, array, pitch }| Side {
            offset: [x, y, 0],
            memory_type,
            host,
            device,
            array,
            pitch,
            ..Side::default()
        });
    call.copy(Request { from, to, extent: [width, rows, 1] }, timing)
}

/// `CUmemcpy3DOperand`: a pointer with its row length and layer height, or an array with an offset.
#[derive(Clone, Copy)]
#[repr(C)]
struct Operand {
    kind: u32,
    target: Array,
    geometry: [usize; 3],
}

const ARRAY_OPERAND: u32 = 2;

/// `CUDA_MEMCPY3D_BATCH_OP`. Widths are in elements, which are bytes unless an array takes part.
#[derive(Clone, Copy)]
#[repr(C)]
struct BatchItem {
    from: Operand,
    to: Operand,
    extent: [usize; 3],
    access_order: u32,
    flags: u32,
}

fn batch_request(call: &Call, BatchItem { from, to, extent, .. }: BatchItem) -> Result<Request> {
    let element = match [from, to].iter().find(|operand| operand.kind == ARRAY_OPERAND) {
        Some(operand) => call.state.arrays.get(operand.target)?.element_bytes,
        None => 1,
    };
    let [from, to] = [from, to].map(|Operand { kind, target, geometry: [x, y, z] }| {
        if kind == ARRAY_OPERAND {
            return Side { offset: [x * element, y, z], ..Side::array(target, 0) };
        }
        // Zero means tightly packed.
        Side { pitch: x.max(extent[0]) * element, rows: y.max(extent[1]), ..Side::unified(Address(target.0)) }
    });
    Ok(Request { from, to, extent: [extent[0] * element, extent[1], extent[2]] })
}

fn copy_batch(call: &mut Call, requests: Vec<Request>, stream: Stream) -> Result {
    let stream = call.stream(stream)?;
    ensure(
        !requests.is_empty() && call.state.streams[stream].ordering != Ordering::Legacy,
        Error::InvalidValue,
    )?;
    call.state.forbid_in_capture(stream, Error::CaptureUnsupported)?;
    // A batch with a bad copy queues none of them.
    requests.iter().try_for_each(|request| call.state.prepare_copy(*request).map(drop))?;
    requests.into_iter().try_for_each(|request| call.copy(request, Timing::In(stream)))
}

fn linear_batch(to: In<Address>, from: In<Address>, bytes: In<usize>, count: usize) -> Result<Vec<Request>> {
    let request =
        |at| Ok(Request::linear(Side::unified(to.at(at)?), Side::unified(from.at(at)?), bytes.at(at)?));
    (0..count).map(request).collect()
}

fn shaped_batch(call: &Call, items: In<BatchItem>, count: usize) -> Result<Vec<Request>> {
    (0..count).map(|at| batch_request(call, items.at(at)?)).collect()
}

api! {
    crate::call::initialized;

    fn cuMemcpy | cuMemcpy_ptds(call, to: Address, from: Address, bytes: usize) {
        call.copy_linear(Side::unified(to), Side::unified(from), bytes, Synchronous)
    }
    fn cuMemcpyAsync | cuMemcpyAsync_ptsz(call, to: Address, from: Address, bytes: usize, stream: Stream) {
        call.copy_linear(Side::unified(to), Side::unified(from), bytes, Timing::In(stream))
    }
    fn cuMemcpyPeer | cuMemcpyPeer_ptds(
        call, to: Address, _to_context: usize, from: Address, _from_context: usize, bytes: usize
    ) {
        call.copy_linear(Side::device(to), Side::device(from), bytes, Synchronous)
    }
    fn cuMemcpyPeerAsync | cuMemcpyPeerAsync_ptsz(
        call, to: Address, _to_context: usize, from: Address, _from_context: usize, bytes: usize, stream: Stream
    ) {
        call.copy_linear(Side::device(to), Side::device(from), bytes, Timing::In(stream))
    }
    fn cuMemcpyHtoD_v2 | cuMemcpyHtoD_v2_ptds(call, to: Address, from: Address, bytes: usize) since 3020 {
        call.copy_linear(Side::device(to), Side::host(from), bytes, Synchronous)
    }
    fn cuMemcpyHtoDAsync_v2 | cuMemcpyHtoDAsync_v2_ptsz(
        call, to: Address, from: Address, bytes: usize, stream: Stream
    ) since 3020 {
        call.copy_linear(Side::device(to), Side::host(from), bytes, Timing::In(stream))
    }
    fn cuMemcpyDtoH_v2 | cuMemcpyDtoH_v2_ptds(call, to: Address, from: Address, bytes: usize) since 3020 {
        call.copy_linear(Side::host(to), Side::device(from), bytes, Synchronous)
    }
    fn cuMemcpyDtoHAsync_v2 | cuMemcpyDtoHAsync_v2_ptsz(
        call, to: Address, from: Address, bytes: usize, stream: Stream
    ) since 3020 {
        call.copy_linear(Side::host(to), Side::device(from), bytes, Timing::In(stream))
    }
    fn cuMemcpyDtoD_v2 | cuMemcpyDtoD_v2_ptds(call, to: Address, from: Address, bytes: usize) since 3020 {
        call.copy_linear(Side::device(to), Side::device(from), bytes, Synchronous)
    }
    fn cuMemcpyDtoDAsync_v2 | cuMemcpyDtoDAsync_v2_ptsz(
        call, to: Address, from: Address, bytes: usize, stream: Stream
    ) since 3020 {
        call.copy_linear(Side::device(to), Side::device(from), bytes, Timing::In(stream))
    }
    fn cuMemcpyHtoA_v2 | cuMemcpyHtoA_v2_ptds(
        call, to: Array, to_offset: usize, from: Address, bytes: usize
    ) since 3020 {
        call.copy_linear(Side::array(to, to_offset), Side::host(from), bytes, Synchronous)
    }
    fn cuMemcpyHtoAAsync_v2 | cuMemcpyHtoAAsync_v2_ptsz(
        call, to: Array, to_offset: usize, from: Address, bytes: usize, stream: Stream
    ) since 3020 {
        call.copy_linear(Side::array(to, to_offset), Side::host(from), bytes, Timing::In(stream))
    }
    fn cuMemcpyAtoH_v2 | cuMemcpyAtoH_v2_ptds(
        call, to: Address, from: Array, from_offset: usize, bytes: usize
    ) since 3020 {
        call.copy_linear(Side::host(to), Side::array(from, from_offset), bytes, Synchronous)
    }
    fn cuMemcpyAtoHAsync_v2 | cuMemcpyAtoHAsync_v2_ptsz(
        call, to: Address, from: Array, from_offset: usize, bytes: usize, stream: Stream
    ) since 3020 {
        call.copy_linear(Side::host(to), Side::array(from, from_offset), bytes, Timing::In(stream))
    }
    fn cuMemcpyDtoA_v2 | cuMemcpyDtoA_v2_ptds(
        call, to: Array, to_offset: usize, from: Address, bytes: usize
    ) since 3020 {
        call.copy_linear(Side::array(to, to_offset), Side::device(from), bytes, Synchronous)
    }
    fn cuMemcpyAtoD_v2 | cuMemcpyAtoD_v2_ptds(
        call, to: Address, from: Array, from_offset: usize, bytes: usize
    ) since 3020 {
        call.copy_linear(Side::device(to), Side::array(from, from_offset), bytes, Synchronous)
    }
    fn cuMemcpyAtoA_v2 | cuMemcpyAtoA_v2_ptds(
        call, to: Array, to_offset: usize, from: Array, from_offset: usize, bytes: usize
    ) since 3020 {
        call.copy_linear(Side::array(to, to_offset), Side::array(from, from_offset), bytes, Synchronous)
    }

    fn cuMemcpy2D_v2 | cuMemcpy2D_v2_ptds(call, request: In<FlatRequest>) since 3020 {
        copy_flat(call, request, Synchronous)
    }
    fn cuMemcpy2DUnaligned_v2 | cuMemcpy2DUnaligned_v2_ptds(call, request: In<FlatRequest>) since 3020 {
        copy_flat(call, request, Synchronous)
    }
    fn cuMemcpy2DAsync_v2 | cuMemcpy2DAsync_v2_ptsz(
        call, request: In<FlatRequest>, stream: Stream
    ) since 3020 {
        copy_flat(call, request, Timing::In(stream))
    }
    fn cuMemcpy3D_v2 | cuMemcpy3D_v2_ptds(call, request: In<Request>) since 3020 {
        call.copy(request.read()?, Synchronous)
    }
    fn cuMemcpy3DAsync_v2 | cuMemcpy3DAsync_v2_ptsz(call, request: In<Request>, stream: Stream) since 3020 {
        call.copy(request.read()?, Timing::In(stream))
    }
    fn cuMemcpy3DPeer | cuMemcpy3DPeer_ptds(call, request: In<Request>) {
        call.copy(request.read()?, Synchronous)
    }
    fn cuMemcpy3DPeerAsync | cuMemcpy3DPeerAsync_ptsz(call, request: In<Request>, stream: Stream) {
        call.copy(request.read()?, Timing::In(stream))
    }

    fn cuMemcpyBatchAsync | cuMemcpyBatchAsync_ptsz(
        call, to: In<Address>, from: In<Address>, bytes: In<usize>, count: usize,
        _attributes: usize, _starts: usize, _attribute_count: usize, failed: Out<usize>, stream: Stream
    ) since 12080 {
        failed.offer(usize::MAX);
        copy_batch(call, linear_batch(to, from, bytes, count)?, stream)
    }
    fn cuMemcpy3DBatchAsync | cuMemcpy3DBatchAsync_ptsz(
        call, count: usize, items: In<BatchItem>, failed: Out<usize>, _flags: u64, stream: Stream
    ) since 12080 {
        failed.offer(usize::MAX);
        copy_batch(call, shaped_batch(call, items, count)?, stream)
    }
    fn cuMemcpyBatchAsync_v2 | cuMemcpyBatchAsync_v2_ptsz(
        call, to: In<Address>, from: In<Address>, bytes: In<usize>, count: usize,
        _attributes: usize, _starts: usize, _attribute_count: usize, stream: Stream
    ) since 13000 {
        copy_batch(call, linear_batch(to, from, bytes, count)?, stream)
    }
    fn cuMemcpy3DBatchAsync_v2 | cuMemcpy3DBatchAsync_v2_ptsz(
        call, count: usize, items: In<BatchItem>, _flags: u64, stream: Stream
    ) since 13000 {
        copy_batch(call, shaped_batch(call, items, count)?, stream)
    }
}
