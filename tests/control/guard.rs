//! The guard closes its region on whichever thread drops it.

use std::hint::black_box;

macro_rules! stages {
    ($($name:ident = $seed:literal),*) => {$(
        #[inline(never)]
        #[unsafe(no_mangle)]
        fn $name() {
            (0..5_000_000_u64).fold($seed, |sum, step| black_box(sum ^ step));
        }
    )*};
}

stages!(in_a = 1, in_b = 2, in_c = 3);

fn main() {
    in_a();
    let capture = whyidle_guard::Capture::start();
    in_b();
    std::thread::spawn(move || drop(capture)).join().unwrap();
    in_c();
}
