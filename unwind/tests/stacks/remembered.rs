//! Remembered stacks, each checked against a fresh walk.

use crate::allocator::usage;
use crate::library::Built;
use crate::loading::plugins;
use crate::scene::{BUILDS, Scene, Taken, bounds};
use std::collections::HashMap;
use whyidle_unwind::{RememberedStacks, StackBounds, Start};

struct Recorder<'a> {
    scene: &'a Scene,
    stacks: RememberedStacks,
    bounds: StackBounds,
    defined: HashMap<u32, Taken>,
    definitions: usize,
    accepts: bool,
}

impl<'a> Recorder<'a> {
    fn new(scene: &'a Scene) -> Self {
        let (stacks, defined) = (RememberedStacks::new(), HashMap::new());
        Self { scene, stacks, bounds: bounds(), defined, definitions: 0, accepts: true }
    }

    /// The id, and whether it stands for the stack that a walk finds.
    #[inline(never)]
    fn capture(&mut self) -> Option<(u32, bool)> {
        let define = |id, stack: whyidle_unwind::Stack| {
            self.definitions += 1;
            self.defined.insert(id, stack.into());
            self.accepts
        };
        // SAFETY: this thread's frame and bounds.
        let id = unsafe { self.stacks.capture(&self.scene.modules, &Start::here(), self.bounds, define) }?;
        Some((id, self.defined[&id] == self.scene.take_without_refresh()))
    }

    /// Makes each call from the same place, and returns the ids.
    fn ids(&mut self, built: &Built, calls: impl IntoIterator<Item = (&'static str, i64)>) -> Vec<u32> {
        let library = built.load();
        let mut ids = Vec::new();
        for (entry, argument) in calls {
            let (id, right) = library.call(entry, argument, || self.capture()).unwrap();
            assert!(right, "{entry}({argument}) was taken for {}", self.scene.describe(&self.defined[&id]));
            ids.push(id);
        }
        ids
    }
}

/// The calls have different stacks, and each is defined once however often it is made: in a cycle, where each is
/// guessed from the last, and then at random, where most guesses are wrong.
fn expect_distinct(fixture: &str, calls: &[(&'static str, i64)]) {
    let (scene, mut random) = (Scene::new(), fastrand::Rng::with_seed(1));
    let mut order = Vec::from_iter(0..calls.len() as u32).repeat(4);
    order.extend((0..8 * calls.len()).map(|_| random.u32(..calls.len() as u32)));
    for flags in BUILDS {
        let mut recorder = Recorder::new(&scene);
        scene.modules.refresh();
        let ids = recorder.ids(&Built::new(fixture, flags), order.iter().map(|&id| calls[id as usize]));
        assert_eq!(ids, order, "{flags}");
        assert_eq!(recorder.definitions, calls.len(), "{flags}");
    }
}

#[test]
fn each_kind_of_frame_is_remembered() {
    let calls = [
        ("plain", 0),
        ("huge", 0),
        ("variable", 64),
        ("realigned", 64),
        ("recursive", 300),
        ("recursive", 5000),
    ];
    expect_distinct("frames", &calls);
    expect_distinct(
        "handwritten",
        &[("rbx_based", 0), ("jit_framed", 0), ("false_root", 0), ("jit_cycle", 0)],
    );
    expect_distinct("switching", &[("signalled", 0), ("on_mapped_stack", 0), ("on_local_stack", 0)]);
}

#[test]
fn stacks_that_differ_only_far_from_the_leaf() {
    expect_distinct("frames", &(32..64).map(|path| ("forked", path)).collect::<Vec<_>>());
}

#[test]
fn old_return_addresses_under_alloca_do_not_match() {
    // Deep enough that the test itself does not overwrite them between calls.
    expect_distinct("frames", &[96, 80, 64].map(|kb| ("sliding", kb << 10)));
}

#[test]
fn changing_garbage_in_rbp_is_one_stack() {
    let scene = Scene::new();
    let ids =
        Recorder::new(&scene).ids(&Built::new("handwritten", ""), (0..50).map(|n| ("jit_garbage", n << 43)));
    assert_eq!(ids, [0; 50]);
}

#[test]
fn a_refused_stack_is_offered_again() {
    let scene = Scene::new();
    let mut recorder = Recorder::new(&scene);
    let mut results = Vec::new();
    for accepts in std::hint::black_box(vec![false, false, true, false]) {
        recorder.accepts = accepts;
        results.push(recorder.capture());
    }
    assert_eq!(results, [None, None, Some((0, true)), Some((0, true))]);
    assert_eq!(recorder.definitions, 3);
}

#[test]
fn an_unload_starts_the_ids_again_and_a_load_does_not() {
    let (scene, plugins) = (Scene::new(), plugins());
    let mut recorder = Recorder::new(&scene);
    for (plugin, expected) in plugins.iter().zip(["first entry ROOT", "second entry ROOT"]) {
        assert_eq!(recorder.ids(plugin, std::hint::black_box(vec![("entry", 0); 5])), [0; 5]);
        assert_eq!(scene.describe(&recorder.defined[&0]), expected);
        scene.modules.refresh();
    }
    let _loaded = plugins[0].load();
    assert_eq!(recorder.ids(&plugins[0], [("entry", 0)]), [0]);
    assert_eq!(recorder.ids(&plugins[1], [("entry", 0)]), [1]);
}

#[test]
fn memory_is_bounded_and_ids_stay_right_when_it_fills() {
    let scene = Scene::new();
    let built = Built::new("frames", "-fno-omit-frame-pointer");
    let mut recorder = Recorder::new(&scene);
    let ids = recorder.ids(
        &built,
        (0..700).map(|n| ("recursive", 1000 - n % 300)).chain((0..500).map(|n| ("recursive", 1100 + n))),
    );
    assert!(ids[700..].contains(&0), "the memory never filled");
    let before = usage().bytes;
    drop(recorder.stacks);
    assert!(before - usage().bytes < 10 << 20);
}
