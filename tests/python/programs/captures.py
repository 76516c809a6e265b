"""Remembered stacks must be those that the interpreter itself reports, however often they recur."""

import asyncio
import ctypes
import os
import random
import sys
import threading

from probe import library, name_of, rows

ids = {}


def check():
    number, frame = library.capture(), sys._getframe(1)
    expected = []
    while frame:
        expected.append([name_of(frame.f_code), frame.f_code.co_filename, str(frame.f_lineno)])
        frame = frame.f_back
    [whole], *frames = rows(library.describe(number))
    found = [frame for frame in frames if len(frame) == 3]
    assert found[0][0] == "check" and found[1:] == expected[: len(found) - 1], (found, expected)
    assert (whole, len(found) > len(expected)) == (("whole", True) if len(expected) < 1000 else ("partial", False))
    assert len(found) > min(len(expected), 100)
    ids.setdefault(str(expected), []).append(number)
    return frames


class Layer:
    def __init__(self, rest):
        descend(rest)

    def __call__(self, rest):
        descend(rest)


def generator(rest):
    yield descend(rest)


def delegate(rest):
    yield from generator(rest)


async def coroutine(rest):
    await asyncio.sleep(0)
    descend(rest)


async def awaiter(rest):
    await coroutine(rest)


def drive(rest):
    task = awaiter(rest)
    task.send(None)
    try:
        task.send(None)
    except StopIteration:
        pass


def handler(rest):
    try:
        raise ValueError
    except ValueError:
        descend(
            rest,
        )


def short_lived(rest):
    """Its code is freed at once, and the next takes its address."""
    name, scope = choice(["a", "b", "é", "損失"]), {"descend": descend}
    source = f"def {name}(rest):" + "\n" * choice([1, 2, 3, 300, 70_000]) + "    descend(rest)"
    exec(compile(source, choice(["/x.py", "/y.py", "<😀>", Path("/z.py")]), "exec"), scope)  # noqa: S102
    scope.pop(name)(rest)


class Path(str):
    pass


layer = object.__new__(Layer)
choice = random.Random(1).choice
WAYS = [
    Layer,
    layer,
    lambda rest: list(delegate(rest)),
    lambda rest: [descend(rest) for _ in "a"],
    lambda rest: sorted([rest], key=descend),
    drive,
    handler,
    short_lived,
]


def descend(ways):
    return ways[0](ways[1:]) if ways else check()


def recurse(depth):
    return recurse(depth - 1) if depth else check()


def through_native_code():
    def compare(left, right):
        stacks.append(check())
        return 0

    stacks = []
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort(ctypes.create_string_buffer(2), ctypes.c_size_t(2), ctypes.c_size_t(1), callback)
    names = [frame[0].rsplit(".", 1)[-1] if len(frame) == 3 else os.path.basename(frame[0]) for frame in stacks[0]]
    inner, caller, outer = names.index("compare"), names.index("through_native_code"), names.index("<module>")
    # Libraries keep their place, and the interpreter's own frames go.
    assert "libc.so.6" in names[inner:caller] and any(name.startswith("libffi") for name in names[inner:caller]), names
    assert names[inner - 1] == "check" and outer == caller + 1, names


def guessed_then_freed():
    """Each function recurs until its stack is guessed, and then leaves its address to the next."""
    addresses, rounds = set(), 300
    for name in (f"f{number}" for number in range(rounds)):
        scope = {"library": library}
        exec(f"def {name}(): return library.capture()", scope)  # noqa: S102
        function = scope.pop(name)
        addresses.add(id(function.__code__))
        for number in [function() for _ in range(30)]:
            innermost = next(frame[0] for frame in rows(library.describe(number)) if len(frame) == 3)
            assert innermost == name, (innermost, name)
        del function
    assert len(addresses) < rounds, "no address was reused"


for _ in range(1500):
    descend([choice(WAYS) for _ in range(choice([1, 2, 5]))])
ids.clear()
for _ in range(200):
    recurse(40)
[numbers] = ids.values()
assert len(set(numbers[100:])) == 1, "a stack that recurs keeps its id"
through_native_code()
guessed_then_freed()
thread = threading.Thread(target=descend, args=[WAYS])
before = len(ids)
thread.start()
thread.join()
assert len(ids) == before + 1
sys.setrecursionlimit(5000)
recurse(2000)
