"""The functions of tests/python/src/lib.rs, whose library is the first argument."""

import ctypes
import sys

library = ctypes.PyDLL(sys.argv[1])
for function in (library.layout, library.describe, library.stop_storm):
    function.restype = ctypes.c_char_p
library.time_captures.restype = ctypes.c_double


def rows(text):
    return [row.split("\t") for row in text.decode().splitlines()]


def name_of(code):
    return getattr(code, "co_qualname", code.co_name)


if __name__ == "__main__":
    print(library.layout().decode())
