//! A generated C library that makes any wanted stack out of real, distinct functions.

use std::ffi::{CString, c_void};
use std::fmt::Write;
use std::path::Path;
use std::process::Command;

pub const FUNCTIONS: u16 = 1024;
/// Functions whose numbers differ by a multiple of this have frames of the same size.
pub const SIZES: u16 = 16;

/// Function numbers, outermost first.
pub type Chain = Vec<u16>;

type Probe<'a> = &'a mut dyn FnMut();
type Enter = unsafe extern "C" fn(*const u16, usize, extern "C" fn(&mut Probe), &mut Probe);

pub fn symbol(library: &Path, name: &str) -> Option<*mut c_void> {
    let [library, name] = [library.to_str()?, name].map(|text| CString::new(text).unwrap());
    // SAFETY: valid strings, and libraries that are harmless to load.
    let address = unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_NOW);
        if handle.is_null() { handle } else { libc::dlsym(handle, name.as_ptr()) }
    };
    (!address.is_null()).then_some(address)
}

pub struct Chains(Enter);

impl Chains {
    pub fn build(library: &Path, flag: &str) -> Self {
        let mut source = String::from(
            "#define PARAMETERS const unsigned short *chain, long left, void (*probe)(void *), void *data\n\
             #define NEXT (left ? table[*chain](chain + 1, left - 1, probe, data) : probe(data))\n\
             static void (*table[])(PARAMETERS);\n",
        );
        let mut table = String::new();
        for number in 0..FUNCTIONS {
            let size = 16 + 32 * (number % SIZES);
            let keep = format!(r#"__asm__ volatile("" : : "r"(local), "i"({number}) : "memory")"#);
            writeln!(
                source,
                "static void f{number}(PARAMETERS) {{ char local[{size}]; {keep}; NEXT; {keep}; }}"
            )
            .unwrap();
            write!(table, "f{number},").unwrap();
        }
        writeln!(
            source,
            "static void (*table[])(PARAMETERS) = {{{table}}};\nvoid enter(PARAMETERS) {{ NEXT; }}"
        )
        .unwrap();
        let path = library.with_extension("c");
        std::fs::write(&path, source).unwrap();
        let status =
            Command::new("cc").args(["-O1", "-shared", "-fPIC", flag, "-o"]).args([library, &path]).status();
        assert!(status.expect("cannot run cc").success());
        // SAFETY: the type of `enter` above.
        Self(unsafe { std::mem::transmute::<*mut c_void, Enter>(symbol(library, "enter").unwrap()) })
    }

    pub fn call(&self, chain: &[u16], mut probe: Probe) {
        extern "C" fn call_back(probe: &mut Probe) {
            probe();
        }
        assert!(chain.iter().all(|&number| number < FUNCTIONS));
        // SAFETY: every number is in the table.
        unsafe { self.0(chain.as_ptr(), chain.len(), call_back, &mut probe) }
    }
}
