//! What is wrong with a program that cannot be run, or cannot be profiled.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{env, io};

use nix::unistd::{getgid, getuid};
use object::read::elf::{FileHeader, ProgramHeader};
use object::{Endianness, FileKind, ReadCache, elf};

use crate::failure::Failure;

/// With the statuses that a shell gives.
pub fn failure(name: &OsStr, error: &io::Error) -> Failure {
    let (status, why) = match error.kind() {
        io::ErrorKind::NotFound if locate(name).is_some() => {
            (127, "its interpreter was not found".to_owned())
        }
        io::ErrorKind::NotFound if !name.as_bytes().contains(&b'/') && PathBuf::from(name).is_file() => {
            (127, format!("command not found; for the file here, write ./{}", name.display()))
        }
        io::ErrorKind::NotFound if name.as_bytes().contains(&b' ') => {
            (127, "command not found; leave out the quotes, or use sh -c".to_owned())
        }
        io::ErrorKind::NotFound if name.as_bytes().contains(&b'=') => {
            (127, "command not found; to set a variable, put it before whyidle".to_owned())
        }
        io::ErrorKind::NotFound => (127, "command not found".to_owned()),
        _ => (126, error.to_string()),
    };
    Failure { message: format!("cannot run {}: {why}", name.display()), status }
}

/// Why the loader will not honour `LD_PRELOAD` for this program.
pub fn obstacle(name: &OsStr) -> Option<&'static str> {
    let path = locate(name)?;
    let metadata = path.metadata().ok()?;
    let other_user = metadata.mode() & libc::S_ISUID != 0 && metadata.uid() != getuid().as_raw();
    let other_group = metadata.mode() & libc::S_ISGID != 0 && metadata.gid() != getgid().as_raw();
    if other_user || other_group {
        return Some("it is setuid or setgid");
    }
    let file = &ReadCache::new(File::open(&path).ok()?);
    if FileKind::parse(file).ok()? == FileKind::Elf32 {
        return Some("it is a 32-bit program");
    }
    let header = elf::FileHeader64::<Endianness>::parse(file).ok()?;
    let endian = header.endian().ok()?;
    let dynamic =
        header.program_headers(endian, file).ok()?.iter().any(|part| part.p_type(endian) == elf::PT_INTERP);
    // The loader can be run as a program, and has no interpreter itself.
    let is_loader = path.file_name()?.as_bytes().starts_with(b"ld-") || path.ends_with("ld.so");
    (!dynamic && !is_loader).then_some("it is linked statically")
}

fn locate(name: &OsStr) -> Option<PathBuf> {
    let runnable =
        |path: &PathBuf| path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0);
    if name.as_bytes().contains(&b'/') {
        return Some(name.into()).filter(runnable);
    }
    env::split_paths(&env::var_os("PATH")?).map(|directory| directory.join(name)).find(runnable)
}
