//! Graphs. A node depends only on earlier ones, so their order is already one to run them in.

use std::sync::Arc;

use simulated::tracing::{Kind, Origin};

use crate::call::Call;
use crate::context::Context;
use crate::error::{Error, Result, ensure};
use crate::handle::Handle;
use crate::moment::Moment;
use crate::state::State;
use crate::stream::Stream;
use crate::work::{Submission, Work};

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Handle<Node>>,
}

#[derive(Clone)]
pub struct Node {
    graph: Handle<Graph>,
    id: u32,
    position: usize,
    /// The positions of the nodes that it depends on.
    pub after: Vec<usize>,
    pub work: Work,
    /// A child graph node's own copy of its graph.
    pub child: Option<Handle<Graph>>,
}

/// A graph's nodes as they were at one time, child graphs included.
pub type Plan = Arc<Vec<Node>>;

pub struct Executable {
    pub context: Handle<Context>,
    id: u32,
    plan: Plan,
    /// Its launches take turns, even in different streams.
    done: Moment,
}

fn same_topology(old: &[Node], new: &[Node]) -> bool {
    old.len() == new.len()
        && old.iter().zip(new).all(|(old, new)| match (&old.work, &new.work) {
            _ if old.after != new.after => false,
            (Work::Child(old), Work::Child(new)) => same_topology(old, new),
            (old, new) => old.node_type() == new.node_type(),
        })
}

impl State {
    pub fn add_node(
        &mut self,
        graph: Handle<Graph>,
        after: &[Handle<Node>],
        work: Work,
    ) -> Result<Handle<Node>> {
        let positions = after.iter().map(|node| match self.nodes.get(*node) {
            Ok(node) if node.graph == graph => Ok(node.position),
            _ => Err(Error::InvalidValue),
        });
        self.append_node(graph, positions.collect::<Result<_>>()?, work)
    }

    fn append_node(&mut self, graph: Handle<Graph>, after: Vec<usize>, work: Work) -> Result<Handle<Node>> {
        let position = self.graphs.get(graph)?.nodes.len();
        let child = if let Work::Child(plan) = &work { Some(self.graph_from(plan)?) } else { None };
        let id = self.new_id();
        let node = self.nodes.insert(Node { graph, id, position, after, work, child });
        self.graphs[graph].nodes.push(node);
        Ok(node)
    }

    pub fn graph_from(&mut self, plan: &Plan) -> Result<Handle<Graph>> {
        let graph = self.graphs.insert(Graph::default());
        for node in plan.iter() {
            self.append_node(graph, node.after.clone(), node.work.clone())?;
        }
        Ok(graph)
    }

    pub fn plan(&self, graph: Handle<Graph>) -> Result<Plan> {
        let nodes = self.graphs.get(graph)?.nodes.iter().map(|node| {
            let mut node = self.nodes[*node].clone();
            if let Some(child) = node.child {
                node.work = Work::Child(self.plan(child)?);
            }
            Ok(node)
        });
        Ok(Arc::new(nodes.collect::<Result<_>>()?))
    }

    pub fn destroy_graph(&mut self, graph: Handle<Graph>) -> Result {
        for node in self.graphs.remove(graph)?.nodes {
            if let Some(child) = self.nodes.remove(node)?.child {
                self.destroy_graph(child)?;
            }
        }
        Ok(())
    }

    pub fn update_executable(&mut self, executable: Handle<Executable>, graph: Handle<Graph>) -> Result {
        let mut plan = self.plan(graph)?;
        let executable = self.executables.get_mut(executable)?;
        ensure(same_topology(&executable.plan, &plan), Error::UpdateFailure)?;
        // Its nodes go on being named by those of the graph that it was made from.
        for (new, old) in Arc::make_mut(&mut plan).iter_mut().zip(executable.plan.iter()) {
            new.id = old.id;
        }
        executable.plan = plan;
        Ok(())
    }

    pub fn update_node(&mut self, executable: Handle<Executable>, node: Handle<Node>, work: Work) -> Result {
        let id = self.nodes.get(node)?.id;
        let plan = Arc::make_mut(&mut self.executables.get_mut(executable)?.plan);
        let node = plan.iter_mut().find(|node| node.id == id && node.work.node_type() == work.node_type());
        node.ok_or(Error::InvalidValue)?.work = work;
        Ok(())
    }
}

impl Call<'_> {
    pub fn instantiate(&mut self, graph: Handle<Graph>) -> Result<Handle<Executable>> {
        let (context, plan, id) = (self.current_context()?, self.state.plan(graph)?, self.state.new_id());
        Ok(self.state.executables.insert(Executable { context, id, plan, done: Moment::default() }))
    }

    pub fn launch_graph(&mut self, executable: Handle<Executable>, stream: Handle<Stream>) -> Result {
        let stream = self.use_stream(stream)?;
        self.state.forbid_in_capture(stream, Error::CaptureUnsupported)?;
        let Executable { id, plan, done, .. } = self.state.executables.get(executable)?;
        let mut submission = self.submission(stream);
        submission.origin.graph = *id;
        let mut ready = self.state.backlog(stream);
        ready.join(done);
        let start = submission.start(ready.clone());
        let mut end = self.schedule_plan(&plan.clone(), &ready, submission);
        end.join(&start);
        self.trace(Kind::Graph, submission.origin, start, &end);
        self.state.extend_backlog(stream, &end);
        self.state.executables[executable].done = end.clone();
        self.take_slot(stream, end, submission.time);
        Ok(())
    }

    /// Returns the end of the last node to finish.
    pub fn schedule_plan(&mut self, plan: &Plan, ready: &Moment, submission: Submission) -> Moment {
        let mut ends = Vec::with_capacity(plan.len());
        let mut last = ready.clone();
        for node in plan.iter() {
            let mut ready = ready.clone();
            node.after.iter().for_each(|position| ready.join(&ends[*position]));
            let id = u64::from(submission.origin.graph) << 32 | u64::from(node.id);
            let origin = Origin { node: id, ..submission.origin };
            let end = self.schedule(&node.work, ready, Submission { origin, ..submission });
            last.join(&end);
            ends.push(end);
        }
        last
    }
}
