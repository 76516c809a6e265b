//! What Python frames add to the cost of a remembered stack.

#[expect(dead_code, reason = "tests use the rest")]
#[path = "../tests/common/mod.rs"]
mod common;

fn main() {
    println!("{:<10}{:>10}{:>14}{:>22}", "ns", "3 frames", "40 more", "40 more, 10 via C");
    for python in common::interpreters::pythons() {
        print!("{}", common::run(&python, "bench.py", &[]));
    }
}
