//! Modules, kernels and host functions.

use std::ffi::c_char;
use std::sync::Arc;

use simulated::ffi::{In, Out};

use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::kernel::{Parameters, Shape};
use crate::work::Work;

type Function = Handle<crate::kernel::Function>;
type Module = Handle<crate::kernel::Module>;
type Stream = Handle<crate::stream::Stream>;
type Pointers = In<In<u64>>;

/// `CUhostFn`.
pub type HostFn = Option<extern "C" fn(usize)>;

pub fn host_work(function: HostFn, data: usize) -> Result<Work> {
    let function = function.ok_or(Error::InvalidValue)?;
    Ok(Work::Host(Arc::new(move || function(data))))
}

/// The start of a `CUlaunchConfig`. No attribute changes how a simulated kernel runs.
#[derive(Clone, Copy)]
#[repr(C)]
struct Config {
    shape: Shape,
    stream: Stream,
}

api! {
    crate::call::initialized;

    fn cuModuleLoadData(call, module: Out<Module>, image: In<c_char>) {
        Ok(module.write(call.state.load_module(image.text()?, Some(call.current_context()?))?)?)
    }
    fn cuModuleLoadDataEx(call, module: Out<Module>, image: In<c_char>, _count: u32, _options: usize, _values: usize) {
        Ok(module.write(call.state.load_module(image.text()?, Some(call.current_context()?))?)?)
    }
    fn cuModuleUnload(call, module: Module) { call.state.unload_module(module) }
    fn cuModuleGetFunction(call, function: Out<Function>, module: Module, name: In<c_char>) {
        Ok(function.write(call.state.find_function(module, name.text()?)?)?)
    }
    fn cuFuncGetName(call, name: Out<*const c_char>, function: Function) since 12030 {
        Ok(name.write(call.state.function_name(function, false)?.as_ptr())?)
    }

    fn cuLibraryLoadData(
        call, library: Out<Module>, image: In<c_char>, _jit_options: usize, _jit_values: usize, _jit_count: u32,
        _options: usize, _values: usize, _count: u32
    ) since 12000 {
        Ok(library.write(call.state.load_module(image.text()?, None)?)?)
    }
    fn cuLibraryUnload(call, library: Module) since 12000 { call.state.unload_module(library) }
    fn cuLibraryGetKernel(call, kernel: Out<Function>, library: Module, name: In<c_char>) since 12000 {
        Ok(kernel.write(call.state.find_function(library, name.text()?)?)?)
    }
    fn cuKernelGetFunction(call, function: Out<Function>, kernel: Function) since 12000 {
        Ok(function.write(call.state.bind_kernel(kernel, call.current_context()?)?)?)
    }
    fn cuKernelGetName(call, name: Out<*const c_char>, kernel: Function) since 12030 {
        Ok(name.write(call.state.function_name(kernel, true)?.as_ptr())?)
    }

    fn cuLaunchKernel | cuLaunchKernel_ptsz(
        call, function: Function, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Stream, each: Pointers, extra: Pointers
    ) since 4000 {
        let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared_bytes };
        call.launch(function, shape, stream, Parameters { each, extra })
    }
    fn cuLaunchCooperativeKernel | cuLaunchCooperativeKernel_ptsz(
        call, function: Function, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared_bytes: u32, stream: Stream, each: Pointers
    ) since 9000 {
        let shape = Shape { grid: [grid_x, grid_y, grid_z], block: [block_x, block_y, block_z], shared_bytes };
        call.launch(function, shape, stream, Parameters { each, extra: In::NULL })
    }
    fn cuLaunchKernelEx | cuLaunchKernelEx_ptsz(
        call, config: In<Config>, function: Function, each: Pointers, extra: Pointers
    ) since 11060 {
        let Config { shape, stream } = config.read()?;
        call.launch(function, shape, stream, Parameters { each, extra })
    }

    fn cuLaunchHostFunc | cuLaunchHostFunc_ptsz(call, stream: Stream, function: HostFn, data: usize) since 10000 {
        let stream = call.use_stream(stream)?;
        call.submit(stream, host_work(function, data)?).map(drop)
    }
    fn cuStreamAddCallback | cuStreamAddCallback_ptsz(
        call, handle: Stream, callback: Option<extern "C" fn(Stream, i32, usize)>, data: usize, _flags: u32
    ) {
        let (stream, callback) = (call.use_stream(handle)?, callback.ok_or(Error::InvalidValue)?);
        call.state.forbid_in_capture(stream, Error::CaptureUnsupported)?;
        call.submit(stream, Work::Host(Arc::new(move || callback(handle, 0, data)))).map(drop)
    }
}
