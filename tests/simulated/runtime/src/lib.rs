//! A small `libcudart.so.13`. Like the real one, it finds the driver with `dlopen`, `dlsym` and
//! `cuGetProcAddress_v2`, and copies from host to host without telling it.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::sync::OnceLock;

use simulated::ffi::driver_symbol;

/// Errors are `cudaError_t`, whose values are those of `CUresult` wherever both have one.
type Result<T = ()> = std::result::Result<T, i32>;
type Pointer = *mut c_void;

const INVALID_DIRECTION: i32 = 21;
const NO_DRIVER: i32 = 35;
const VERSION: i32 = 13000;

#[derive(Clone, Copy)]
enum DefaultStream {
    Legacy = 1,
    PerThread = 2,
}
use DefaultStream::{Legacy, PerThread};

fn look_up(name: &CStr, default_stream: DefaultStream) -> Option<usize> {
    type GetProcAddress = unsafe extern "C" fn(*const c_char, *mut usize, i32, u64, *mut i32) -> i32;
    let ask = |function: usize, name: &CStr| {
        let mut address = 0;
        // SAFETY: `function` is the driver's cuGetProcAddress_v2, whose status argument may be null.
        unsafe {
            let function = std::mem::transmute::<usize, GetProcAddress>(function);
            function(name.as_ptr(), &mut address, VERSION, default_stream as u64, std::ptr::null_mut());
        }
        (address != 0).then_some(address)
    };
    // The real runtime, too, first asks the function for itself.
    ask(ask(driver_symbol(c"cuGetProcAddress_v2")? as usize, c"cuGetProcAddress")?, name)
}

/// Calls the CUDA 13.0 form of a driver function.
macro_rules! driver {
    ($default_stream:expr, $name:literal($($argument:expr => $type:ty),*)) => {{
        static ADDRESSES: [OnceLock<Option<usize>>; 2] = [const { OnceLock::new() }; 2];
        let address = ADDRESSES[$default_stream as usize - 1].get_or_init(|| look_up($name, $default_stream));
        address.ok_or(NO_DRIVER).and_then(|address| {
            type Function = unsafe extern "C" fn($($type),*) -> i32;
            // SAFETY: each use states the function's signature, and passes on the program's arguments.
            let code = unsafe { std::mem::transmute::<usize, Function>(address)($($argument),*) };
            if code == 0 { Ok(()) } else { Err(code) }
        })
    }};
}

fn initialize() -> Result {
    static OUTCOME: OnceLock<Result> = OnceLock::new();
    *OUTCOME.get_or_init(|| driver!(Legacy, c"cuInit"(0 => u32)))
}

fn set_device(device: i32) -> Result {
    initialize()?;
    let context = Cell::new(0);
    driver!(Legacy, c"cuDevicePrimaryCtxRetain"(context.as_ptr() => *mut usize, device => i32))?;
    driver!(Legacy, c"cuCtxSetCurrent"(context.get() => usize))
}

/// Runs `body` in the current context, or failing that in the first device's.
fn in_context(body: impl FnOnce() -> Result) -> i32 {
    let run = || {
        initialize()?;
        let context = Cell::new(0);
        driver!(Legacy, c"cuCtxGetCurrent"(context.as_ptr() => *mut usize))?;
        if context.get() == 0 {
            set_device(0)?;
        }
        body()
    };
    run().err().unwrap_or(0)
}

/// With no stream, the copy is synchronous.
fn copy(
    to: Pointer,
    from: Pointer,
    bytes: usize,
    kind: u32,
    stream: Option<Pointer>,
    default: DefaultStream,
) -> i32 {
    macro_rules! copy_with {
        ($synchronous:literal, $asynchronous:literal) => {
            match stream {
                None => driver!(default, $synchronous(to => Pointer, from => Pointer, bytes => usize)),
                Some(stream) => {
                    driver!(default, $asynchronous(to => Pointer, from => Pointer, bytes => usize, stream => Pointer))
                }
            }
        };
    }
    in_context(|| match kind {
        0 => {
            // SAFETY: the program vouches for both ranges.
            unsafe { libc::memmove(to, from, bytes) };
            Ok(())
        }
        1 => copy_with!(c"cuMemcpyHtoD", c"cuMemcpyHtoDAsync"),
        2 => copy_with!(c"cuMemcpyDtoH", c"cuMemcpyDtoHAsync"),
        3 => copy_with!(c"cuMemcpyDtoD", c"cuMemcpyDtoDAsync"),
        4 => copy_with!(c"cuMemcpy", c"cuMemcpyAsync"),
        _ => Err(INVALID_DIRECTION),
    })
}

macro_rules! exports {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name($($argument: $type),*) -> i32 $body
    )*};
}

exports! {
    fn cudaSetDevice(device: i32) { set_device(device).err().unwrap_or(0) }
    fn cudaMalloc(start: Pointer, bytes: usize) {
        in_context(|| driver!(Legacy, c"cuMemAlloc"(start => Pointer, bytes => usize)))
    }
    fn cudaMallocHost(start: Pointer, bytes: usize) {
        in_context(|| driver!(Legacy, c"cuMemHostAlloc"(start => Pointer, bytes => usize, 0 => u32)))
    }
    fn cudaFree(start: Pointer) { in_context(|| driver!(Legacy, c"cuMemFree"(start => Pointer))) }
    fn cudaFreeHost(start: Pointer) { in_context(|| driver!(Legacy, c"cuMemFreeHost"(start => Pointer))) }
    fn cudaMemcpy(to: Pointer, from: Pointer, bytes: usize, kind: u32) { copy(to, from, bytes, kind, None, Legacy) }
    fn cudaMemcpy_ptds(to: Pointer, from: Pointer, bytes: usize, kind: u32) {
        copy(to, from, bytes, kind, None, PerThread)
    }
    fn cudaMemcpyAsync(to: Pointer, from: Pointer, bytes: usize, kind: u32, stream: Pointer) {
        copy(to, from, bytes, kind, Some(stream), Legacy)
    }
    fn cudaMemcpyAsync_ptsz(to: Pointer, from: Pointer, bytes: usize, kind: u32, stream: Pointer) {
        copy(to, from, bytes, kind, Some(stream), PerThread)
    }
    fn cudaDeviceSynchronize() { in_context(|| driver!(Legacy, c"cuCtxSynchronize"(0 => usize))) }
    fn cudaStreamSynchronize(stream: Pointer) {
        in_context(|| driver!(Legacy, c"cuStreamSynchronize"(stream => Pointer)))
    }
    fn cudaStreamSynchronize_ptsz(stream: Pointer) {
        in_context(|| driver!(PerThread, c"cuStreamSynchronize"(stream => Pointer)))
    }
    fn cudaProfilerStart() { in_context(|| driver!(Legacy, c"cuProfilerStart"())) }
    fn cudaProfilerStop() { in_context(|| driver!(Legacy, c"cuProfilerStop"())) }
}
