//! Result codes in the style of NVIDIA's libraries.

/// Declares a library's `Error` and `Result` from a table of codes and their C names.
#[macro_export]
macro_rules! errors {
    (success $success:literal, null_pointer $null:ident; $($variant:ident = $code:literal $name:literal,)*) => {
        pub type Result<T = ()> = std::result::Result<T, Error>;

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Error {
            $($variant = $code,)*
        }

        impl From<$crate::ffi::NullPointer> for Error {
            fn from(_: $crate::ffi::NullPointer) -> Error {
                Error::$null
            }
        }

        pub fn ensure(condition: bool, otherwise: Error) -> Result {
            if condition { Ok(()) } else { Err(otherwise) }
        }

        pub fn code(result: Result) -> i32 {
            result.err().map_or(0, |error| error as i32)
        }

        pub fn name(code: i32) -> Option<&'static std::ffi::CStr> {
            match code {
                0 => Some($success),
                $($code => Some($name),)*
                _ => None,
            }
        }
    };
}
