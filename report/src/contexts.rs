//! The merged tree with names in place of addresses, and for each context the frame that answers for it.

use std::sync::Arc;

use whyidle_profile::{Frame, Interner, Module, Node, Tree, limits};

use crate::label::{Kind, Label, LabelId, Origin, file_name};
use crate::origin;
use crate::symbols::{Location, Names, demangle};

/// The remark above all of the profiler's own time.
pub const OWN_TIME: &str = "[whyidle]";

/// A context, reduced to what a row of a table shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// The user's innermost frame, or failing that the most telling one.
    pub frame: LabelId,
    pub call: Option<LabelId>,
    pub operation: Option<LabelId>,
    pub remark: Option<LabelId>,
}

#[derive(Debug, Default)]
pub struct Contexts {
    labels: Interner<Label>,
    /// Their frames are labels.
    nodes: Interner<Node>,
    /// For each node: its site, and the node that the site's frame is from.
    sites: Vec<(Site, u32)>,
}

impl Contexts {
    /// Also returns the new number of each of the tree's nodes. Addresses on one line become one node.
    pub fn name(tree: &Tree, names: &Names) -> (Contexts, Vec<u32>) {
        let mut contexts = Contexts::default();
        let modules = ModuleInfo::all(tree, names);
        let mut intern = |labels: Vec<Label>| labels.into_iter().map(|l| contexts.labels.intern(l)).collect();
        let frames: Vec<Vec<u32>> =
            tree.frames().iter().map(|frame| intern(labels(frame, &modules))).collect();
        let mut renumbered: Vec<u32> = Vec::with_capacity(tree.len());
        for node in tree.nodes() {
            let labels = &frames[node.frame as usize];
            let mut named = contexts.child(node.parent.map(|parent| renumbered[parent as usize]), labels[0]);
            if contexts.len() < limits::RUN_CONTEXTS {
                named =
                    labels[1..].iter().fold(named, |parent, &inlined| contexts.child(Some(parent), inlined));
            }
            renumbered.push(named);
        }
        (contexts, renumbered)
    }

    /// Nodes are numbered from zero, parents first.
    pub fn len(&self) -> usize {
        self.sites.len()
    }

    pub fn label(&self, id: LabelId) -> &Label {
        &self.labels.values()[id.0 as usize]
    }

    pub fn label_of(&self, node: u32) -> LabelId {
        LabelId(self.nodes.values()[node as usize].frame)
    }

    pub fn parent(&self, node: u32) -> Option<u32> {
        self.nodes.values()[node as usize].parent
    }

    pub fn site(&self, node: u32) -> Site {
        self.sites[node as usize].0
    }

    /// The node, this one or an ancestor, that answers for it.
    pub fn owner(&self, node: u32) -> u32 {
        self.sites[node as usize].1
    }

    fn child(&mut self, parent: Option<u32>, label: u32) -> u32 {
        let node = self.nodes.intern(Node { parent, frame: label });
        if node as usize == self.sites.len() {
            self.sites.push(self.find_site(node));
        }
        node
    }

    fn find_site(&self, node: u32) -> (Site, u32) {
        let id = self.label_of(node);
        let label = self.label(id);
        let itself = (Site { frame: id, call: None, operation: None, remark: None }, node);
        let (mut site, mut owner) = self.parent(node).map_or(itself, |parent| self.sites[parent as usize]);
        if &*self.label(site.frame).name == OWN_TIME {
            return (site, owner);
        }
        if &*label.name == OWN_TIME {
            return itself;
        }
        if let Some(caller) = self.parent(owner).filter(|_| self.is_launch_through(owner, node)) {
            owner = self.owner(caller);
            site.frame = self.label_of(owner);
        }
        match label.kind {
            Kind::Native(origin) if Some(origin) >= self.label(site.frame).origin() => {
                (site.frame, owner) = (id, node);
            }
            Kind::Native(_) => {}
            Kind::Call => site.call = Some(id),
            Kind::Kernel | Kind::Operation => site.operation = Some(id),
            Kind::Remark => site.remark = Some(id).filter(|_| owner != node),
        }
        (site, owner)
    }

    /// Whether `node` shows that `owner` is only the host side of a kernel. It is asked once in a context,
    /// at the stub or else at the kernel, since the caller of a host side may be an overload of it.
    fn is_launch_through(&self, owner: u32, node: u32) -> bool {
        let label = self.label(self.label_of(node));
        let kernel = match (label.kind, origin::kernel_of_stub(&label.name)) {
            (Kind::Native(_), Some(mangled)) => demangle(mangled),
            (Kind::Kernel, _) if !self.has_stub_between(owner, node) => label.name.to_string(),
            _ => return false,
        };
        origin::is_host_side_of(&self.label(self.label_of(owner)).name, &kernel)
    }

    fn has_stub_between(&self, owner: u32, node: u32) -> bool {
        // A stub is never more than the runtime's and the driver's frames away from its kernel.
        std::iter::successors(self.parent(node), |&node| self.parent(node))
            .take(64)
            .take_while(|&node| node != owner)
            .any(|node| origin::kernel_of_stub(&self.label(self.label_of(node)).name).is_some())
    }
}

struct ModuleInfo<'a> {
    name: Arc<str>,
    origin: Origin,
    has_lines: bool,
    module: &'a Module,
    names: &'a Names,
}

impl<'a> ModuleInfo<'a> {
    fn all(tree: &'a Tree, names: &'a Names) -> Vec<ModuleInfo<'a>> {
        let describe = |module: &'a Module| {
            let path = String::from_utf8_lossy(&module.path);
            let origin = origin::of_module(&path);
            let is_users =
                |at: &Location| at.file.is_some() && origin::of_function(origin, at, false) == Origin::User;
            let has_lines = names.locations_in(module).any(is_users);
            ModuleInfo { name: file_name(&path).into(), origin, has_lines, module, names }
        };
        tree.modules().iter().map(describe).collect()
    }

    fn labels(&self, address: u64) -> Vec<Label> {
        let locations = self.names.at(self.module, address);
        if locations.is_empty() {
            let name = format!("{}+{address:#x}", self.name);
            return vec![Label::new(Kind::Native(origin::of_address(self.origin)), &name)];
        }
        let label = |(depth, location): (usize, &Location)| Label {
            kind: Kind::Native(origin::of_function(self.origin, location, self.has_lines)),
            name: location.function.as_str().into(),
            file: location.file.as_deref().map(Into::into),
            line: location.line,
            module: Some(self.name.clone()),
            inlined: depth > 0,
        };
        locations.iter().enumerate().map(label).collect()
    }
}

/// One label or more: the function, then those inlined in it.
fn labels(frame: &Frame, modules: &[ModuleInfo]) -> Vec<Label> {
    vec![match frame {
        Frame::Native { module, address } => return modules[*module as usize].labels(*address),
        Frame::Unmapped { address } => Label::new(Kind::Native(Origin::Nameless), &format!("{address:#x}")),
        Frame::Call(name) => Label::new(Kind::Call, name),
        Frame::Kernel(name) => Label::new(Kind::Kernel, &demangle(name)),
        Frame::Operation(name) => Label::new(Kind::Operation, name),
        Frame::Remark(name) => Label::new(Kind::Remark, name),
    }]
}
