//! The merged tree with names in place of addresses, and for each context the frame that answers for it.

use std::sync::Arc;

use whyidle_profile::{Frame, Interner, Module, Node, Tree, limits};

use crate::label::{Kind, Label, LabelId, Origin, file_name};
use crate::origin;
use crate::python::{self, Installations};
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

/// What a node inherits from its parent and then amends, so that no context is ever walked.
#[derive(Clone, Copy, Debug)]
struct Standing {
    site: Site,
    /// The node, this one or an ancestor, that the site's frame is from.
    owner: u32,
    /// The first named node beneath the owner: the library function that it called.
    callee: Option<u32>,
    /// Whether a launch stub lies beneath the owner.
    launching: bool,
    /// Whether a descendant has shown that this node is only the host side of a kernel.
    host_side: bool,
}

#[derive(Debug, Default)]
pub struct Contexts {
    labels: Interner<Label>,
    /// Their frames are labels.
    nodes: Interner<Node>,
    standings: Vec<Standing>,
}

impl Contexts {
    /// Also returns the new number of each of the tree's nodes. Addresses on one line become one node.
    pub fn name(tree: &Tree, names: &Names) -> (Contexts, Vec<u32>) {
        let mut contexts = Contexts::default();
        let installations = Installations::of(tree);
        let modules = ModuleInfo::all(tree, names, &installations);
        let mut intern = |labels: Vec<Label>| labels.into_iter().map(|l| contexts.labels.intern(l)).collect();
        let frames: Vec<Vec<u32>> =
            tree.frames().iter().map(|frame| intern(labels(frame, &modules, &installations))).collect();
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
        self.standings.len()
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
        self.standings[node as usize].site
    }

    /// The library function that the site's frame called, if that is where the context ends up.
    pub fn callee(&self, node: u32) -> Option<LabelId> {
        self.standings[node as usize].callee.map(|callee| self.label_of(callee))
    }

    /// The user's own frames (or a package's, where there are none), the functions that they call directly,
    /// and all that is not a native frame.
    pub fn is_telling(&self, node: u32) -> bool {
        let origin = |node| self.label(self.label_of(node)).origin();
        let Standing { owner, callee, host_side, .. } = self.standings[node as usize];
        let by_host_side = host_side || self.standings[owner as usize].host_side;
        origin(node).is_none()
            || (!by_host_side
                && origin(owner) >= Some(Origin::Package)
                && [Some(owner), callee].contains(&Some(node)))
    }

    fn child(&mut self, parent: Option<u32>, label: u32) -> u32 {
        let node = self.nodes.intern(Node { parent, frame: label });
        if node as usize == self.standings.len() {
            let standing = self.find_standing(node);
            self.standings.push(standing);
        }
        node
    }

    fn find_standing(&mut self, node: u32) -> Standing {
        let id = self.label_of(node);
        let Label { kind, name, .. } = self.label(id).clone();
        let site = Site { frame: id, call: None, operation: None, remark: None };
        let itself = Standing { site, owner: node, callee: None, launching: false, host_side: false };
        let is_range = |node| self.label(self.label_of(node)).kind == Kind::Range;
        let Some(parent) = self.parent(node).filter(|&parent| &*name != OWN_TIME && !is_range(parent)) else {
            return itself;
        };
        let mut standing = Standing { host_side: false, ..self.standings[parent as usize] };
        let owner = self.label(standing.site.frame);
        if &*owner.name == OWN_TIME {
            return standing;
        }
        let takes_over = |origin| match owner.is_python() {
            true => python::takes_over(owner, self.label(id)),
            false => Some(origin) >= owner.origin(),
        };
        match kind {
            Kind::Native(origin) if takes_over(origin) => {
                return Standing { site: Site { frame: id, ..standing.site }, ..itself };
            }
            Kind::Native(origin) => {
                let telling = !matches!(origin, Origin::Nameless | Origin::Interpreter);
                standing.callee = standing.callee.or((telling && !standing.launching).then_some(node));
                if python::is_autograd_node(&name) {
                    standing.callee = Some(node);
                }
                if let Some(kernel) = origin::kernel_of_stub(&name) {
                    self.note_launch(&mut standing, &demangle(kernel));
                }
            }
            Kind::Range => {}
            Kind::Call => standing.site.call = Some(id),
            Kind::Kernel => {
                self.note_launch(&mut standing, &name);
                standing.site.operation = Some(id);
            }
            Kind::Operation => standing.site.operation = Some(id),
            Kind::Remark => standing.site.remark = Some(id),
        }
        standing
    }

    /// Hands the context to the owner's caller if the owner is the host side of this kernel. That happens
    /// once, at the stub or else at the kernel, since the caller may be an overload with the same name.
    fn note_launch(&mut self, standing: &mut Standing, kernel: &str) {
        let owner = &self.label(standing.site.frame).name;
        if !standing.launching
            && origin::is_host_side_of(owner, kernel)
            && let Some(caller) = self.parent(standing.owner)
        {
            self.standings[standing.owner as usize].host_side = true;
            let caller = self.standings[caller as usize];
            (standing.site.frame, standing.owner) = (caller.site.frame, caller.owner);
        }
        let is_node = |&callee: &u32| python::is_autograd_node(&self.label(self.label_of(callee)).name);
        (standing.launching, standing.callee) = (true, standing.callee.filter(is_node));
    }
}

struct ModuleInfo<'a> {
    name: Arc<str>,
    origin: Origin,
    has_lines: bool,
    has_interpreter: bool,
    module: &'a Module,
    names: &'a Names,
}

impl<'a> ModuleInfo<'a> {
    fn all(tree: &'a Tree, names: &'a Names, installations: &Installations) -> Vec<ModuleInfo<'a>> {
        let describe = |module: &'a Module| {
            let path = String::from_utf8_lossy(&module.path);
            let at_most = if installations.holds_library(&path) { Origin::Package } else { Origin::User };
            let origin = origin::of_module(&path).min(at_most);
            let has_interpreter = names.locations_in(module).any(python::betrays_interpreter);
            let is_users =
                |at: &Location| at.file.is_some() && origin::of_function(origin, at, false) == Origin::User;
            let has_lines = names.locations_in(module).any(is_users);
            ModuleInfo { name: file_name(&path).into(), origin, has_lines, has_interpreter, module, names }
        };
        tree.modules().iter().map(describe).collect()
    }

    fn origin_of(&self, location: &Location) -> Origin {
        let origin = origin::of_function(self.origin, location, self.has_lines);
        if python::is_interpreters(location, self.has_interpreter) {
            origin.min(Origin::Interpreter)
        } else {
            origin
        }
    }

    fn labels(&self, address: u64) -> Vec<Label> {
        let locations = self.names.at(self.module, address);
        if locations.is_empty() {
            let name = format!("{}+{address:#x}", self.name);
            return vec![Label::new(Kind::Native(origin::of_address(self.origin)), &name)];
        }
        let label = |(depth, location): (usize, &Location)| Label {
            kind: Kind::Native(self.origin_of(location)),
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
fn labels(frame: &Frame, modules: &[ModuleInfo], installations: &Installations) -> Vec<Label> {
    vec![match frame {
        Frame::Native { module, address } => return modules[*module as usize].labels(*address),
        Frame::Unmapped { address } => Label::new(Kind::Native(Origin::Nameless), &format!("{address:#x}")),
        Frame::Source { function, file, line } => Label {
            file: Some(file.as_str().into()),
            line: Some(*line),
            ..Label::new(Kind::Native(installations.origin(function, file)), function)
        },
        Frame::Call(name) => Label::new(Kind::Call, name),
        Frame::Kernel(name) => Label::new(Kind::Kernel, &demangle(name)),
        Frame::Operation(name) => Label::new(Kind::Operation, name),
        Frame::Range(name) => Label::new(Kind::Range, name),
        Frame::Remark(name) => Label::new(Kind::Remark, name),
    }]
}
