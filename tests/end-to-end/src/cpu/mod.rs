//! Programs that use no GPU.

use crate::harness::Scene;

#[test]
fn a_shell_command_is_profiled() {
    let scene = Scene::new();
    assert_eq!(scene.compare(&["sh", "-c", "echo out; exit 3"]).status.code(), Some(3));
    assert!(scene.report().is_complete());
}
