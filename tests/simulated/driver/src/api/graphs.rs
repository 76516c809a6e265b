//! Building, inspecting and launching graphs.

use simulated::ffi::{In, Out};

use super::launches::{HostFn, host_work};
use crate::call::Call;
use crate::copy::Request;
use crate::error::{Error, Result};
use crate::handle::Handle;
use crate::kernel::{Function, Parameters, Shape};
use crate::memset::Pattern;
use crate::work::Work;

type Executable = Handle<crate::graph::Executable>;
type Graph = Handle<crate::graph::Graph>;
type Node = Handle<crate::graph::Node>;
type Stream = Handle<crate::stream::Stream>;

/// `CUDA_KERNEL_NODE_PARAMS_v2`.
#[derive(Clone, Copy)]
#[repr(C)]
struct KernelNode {
    function: Handle<Function>,
    shape: Shape,
    parameters: Parameters,
    kernel: Handle<Function>,
    context: usize,
}

/// `CUDA_HOST_NODE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
struct HostNode {
    function: HostFn,
    data: usize,
}

/// `CUDA_GRAPH_INSTANTIATE_PARAMS`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Instantiation {
    flags: u64,
    upload_stream: Stream,
    failed_node: Node,
    result: u32,
}

/// `CUgraphExecUpdateResultInfo`.
#[derive(Clone, Copy)]
#[repr(C)]
struct UpdateOutcome {
    result: u32,
    failed_nodes: [Node; 2],
}

/// `CUgraphExecUpdateResult`.
fn update_result(result: Result) -> u32 {
    result.err().map_or(0, |error| if error == Error::UpdateFailure { 2 } else { 1 })
}

fn kernel_work(call: &Call, node: In<KernelNode>) -> Result<Work> {
    let KernelNode { function, shape, parameters, kernel, .. } = node.read()?;
    let function = if function == Handle::NULL { kernel } else { function };
    Ok(Work::Kernel(call.state.prepare_launch(function, shape, parameters)?))
}

fn copy_work(call: &Call, request: In<Request>) -> Result<Work> {
    Ok(Work::Copy(call.state.prepare_copy(request.read()?)?))
}

fn add(call: &mut Call, node: Out<Node>, graph: Graph, after: Vec<Node>, work: Work) -> Result {
    Ok(node.write(call.state.add_node(graph, &after, work)?)?)
}

api! {
    crate::call::initialized;

    fn cuGraphCreate(call, graph: Out<Graph>, _flags: u32) since 10000 {
        Ok(graph.write(call.state.graphs.insert(Default::default()))?)
    }
    fn cuGraphClone(call, clone: Out<Graph>, graph: Graph) since 10000 {
        Ok(clone.write(call.state.graph_from(&call.state.plan(graph)?)?)?)
    }
    fn cuGraphDestroy(call, graph: Graph) since 10000 { call.state.destroy_graph(graph) }

    fn cuGraphAddKernelNode_v2(
        call, node: Out<Node>, graph: Graph, after: In<Node>, count: usize, kernel: In<KernelNode>
    ) since 12000 {
        add(call, node, graph, after.to_vec(count)?, kernel_work(call, kernel)?)
    }
    fn cuGraphAddMemcpyNode(
        call, node: Out<Node>, graph: Graph, after: In<Node>, count: usize, request: In<Request>, _context: usize
    ) since 10000 {
        add(call, node, graph, after.to_vec(count)?, copy_work(call, request)?)
    }
    fn cuGraphAddMemsetNode(
        call, node: Out<Node>, graph: Graph, after: In<Node>, count: usize, pattern: In<Pattern>, _context: usize
    ) since 10000 {
        add(call, node, graph, after.to_vec(count)?, Work::Memset(call.state.prepare_memset(pattern.read()?)?))
    }
    fn cuGraphAddHostNode(
        call, node: Out<Node>, graph: Graph, after: In<Node>, count: usize, host: In<HostNode>
    ) since 10000 {
        let HostNode { function, data } = host.read()?;
        add(call, node, graph, after.to_vec(count)?, host_work(function, data)?)
    }
    fn cuGraphAddChildGraphNode(
        call, node: Out<Node>, graph: Graph, after: In<Node>, count: usize, child: Graph
    ) since 10000 {
        add(call, node, graph, after.to_vec(count)?, Work::Child(call.state.plan(child)?))
    }
    fn cuGraphAddEmptyNode(call, node: Out<Node>, graph: Graph, after: In<Node>, count: usize) since 10000 {
        add(call, node, graph, after.to_vec(count)?, Work::Empty)
    }

    fn cuGraphGetNodes(call, graph: Graph, nodes: Out<Node>, count: Out<usize>) since 10000 {
        let all = &call.state.graphs.get(graph)?.nodes;
        let capacity = if nodes.is_null() { 0 } else { count.read()? };
        (0..capacity).try_for_each(|at| nodes.write_at(at, all.get(at).copied().unwrap_or(Handle::NULL)))?;
        Ok(count.write(if nodes.is_null() { all.len() } else { all.len().min(capacity) })?)
    }
    fn cuGraphNodeGetType(call, node: Node, kind: Out<u32>) since 10000 {
        Ok(kind.write(call.state.nodes.get(node)?.work.node_type())?)
    }
    fn cuGraphKernelNodeGetParams_v2(call, node: Node, kernel: Out<KernelNode>) since 12000 {
        let Work::Kernel(launch) = &call.state.nodes.get(node)?.work else { return Err(Error::InvalidValue) };
        let (function, shape) = (launch.function, launch.shape);
        let parameters = Parameters { each: In::NULL, extra: In::NULL };
        Ok(kernel.write(KernelNode { function, shape, parameters, kernel: Handle::NULL, context: 0 })?)
    }
    fn cuGraphMemcpyNodeGetParams(call, node: Node, request: Out<Request>) since 10000 {
        let Work::Copy(transfer) = &call.state.nodes.get(node)?.work else { return Err(Error::InvalidValue) };
        Ok(request.write(transfer.request)?)
    }
    fn cuGraphMemsetNodeGetParams(call, node: Node, pattern: Out<Pattern>) since 10000 {
        let Work::Memset(fill) = &call.state.nodes.get(node)?.work else { return Err(Error::InvalidValue) };
        Ok(pattern.write(fill.pattern)?)
    }
    fn cuGraphChildGraphNodeGetGraph(call, node: Node, child: Out<Graph>) since 10000 {
        Ok(child.write(call.state.nodes.get(node)?.child.ok_or(Error::InvalidValue)?)?)
    }

    fn cuGraphInstantiate(
        call, executable: Out<Executable>, graph: Graph, _failed: usize, _log: usize, _capacity: usize
    ) since 10000 {
        Ok(executable.write(call.instantiate(graph)?)?)
    }
    fn cuGraphInstantiate_v2(
        call, executable: Out<Executable>, graph: Graph, _failed: usize, _log: usize, _capacity: usize
    ) since 11000 {
        Ok(executable.write(call.instantiate(graph)?)?)
    }
    fn cuGraphInstantiateWithFlags(call, executable: Out<Executable>, graph: Graph, _flags: u64) since 11040 {
        Ok(executable.write(call.instantiate(graph)?)?)
    }
    fn cuGraphInstantiateWithParams | cuGraphInstantiateWithParams_ptsz(
        call, executable: Out<Executable>, graph: Graph, options: Out<Instantiation>
    ) since 12000 {
        let made = call.instantiate(graph);
        options.write(Instantiation { failed_node: Handle::NULL, result: made.is_err().into(), ..options.read()? })?;
        Ok(executable.write(made?)?)
    }
    fn cuGraphExecUpdate(call, executable: Executable, graph: Graph, failed: Out<Node>, outcome: Out<u32>) since 10020 {
        let result = call.state.update_executable(executable, graph);
        failed.offer(Handle::NULL);
        outcome.offer(update_result(result));
        result
    }
    fn cuGraphExecUpdate_v2(call, executable: Executable, graph: Graph, outcome: Out<UpdateOutcome>) since 12000 {
        let result = call.state.update_executable(executable, graph);
        outcome.offer(UpdateOutcome { result: update_result(result), failed_nodes: [Handle::NULL; 2] });
        result
    }
    fn cuGraphExecKernelNodeSetParams_v2(call, executable: Executable, node: Node, kernel: In<KernelNode>) since 12000 {
        call.state.update_node(executable, node, kernel_work(call, kernel)?)
    }
    fn cuGraphExecMemcpyNodeSetParams(
        call, executable: Executable, node: Node, request: In<Request>, _context: usize
    ) since 10020 {
        call.state.update_node(executable, node, copy_work(call, request)?)
    }
    fn cuGraphExecDestroy(call, executable: Executable) since 10000 {
        call.state.executables.remove(executable).map(drop)
    }
    fn cuGraphUpload | cuGraphUpload_ptsz(call, executable: Executable, stream: Stream) since 11010 {
        call.use_stream(stream).and(call.state.executables.get(executable).map(drop))
    }
    fn cuGraphLaunch | cuGraphLaunch_ptsz(call, executable: Executable, stream: Stream) since 10000 {
        call.launch_graph(executable, stream)
    }
}
