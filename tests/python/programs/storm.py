"""Call-heavy code under as many samples as the second argument says. Stacks must be ones that can occur."""

import gc
import sys

from probe import library, rows


def leaf(x):
    return x


def fibonacci(n):
    return leaf(n) if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def numbers():
    for n in range(8):
        yield leaf(n)


def relay():
    yield from numbers()


class Layer:
    def __init__(self):
        self.itself = leaf(self)

    def __call__(self):
        return sorted(range(8), key=leaf)


async def inner():
    return leaf(0)


async def outer():
    return await inner()


def fail():
    raise ValueError


def plunge(depth):
    """Crosses the edge of a chunk of the frame stack, which is unmapped on the way back."""
    return depth and plunge(depth - 1)


TEMPLATE = (lambda: leaf(0)).__code__
NAMES = ["co_name", "co_qualname"] if sys.version_info >= (3, 11) else ["co_name"]


def churn(number):
    eval(TEMPLATE.replace(**dict.fromkeys(NAMES, f"made_{number % 10}"), co_firstlineno=1 + number % 10))


def work(samples):
    number = 0
    while library.storm_samples() < samples:
        fibonacci(6)
        sum(relay())
        Layer()()
        for call in (fail, outer().send):
            try:
                call() if call is fail else call(None)
            except (ValueError, StopIteration):
                pass
        churn(number := number + 1)
        if number % 64 == 0:
            plunge(200)
            gc.collect(0)


MADE = {f"made_{number}" for number in range(10)}
CALLS = {
    "": {"<module>"},
    "<module>": {"work"},
    "work": {"fibonacci", "relay", "__init__", "__call__", "fail", "outer", "churn", "plunge"},
    "fibonacci": {"fibonacci", "leaf"},
    "relay": {"numbers"},
    "outer": {"inner"},
    "plunge": {"plunge"},
    "churn": MADE,
    **{caller: {"leaf"} for caller in ("numbers", "__init__", "__call__", "inner", *MADE)},
}

wanted = int(sys.argv[2])
# Finding a function runs Python code, which must not be sampled.
start, stop, _ = library.start_storm, library.stop_storm, library.storm_samples
start()
work(wanted)
[samples, partial, allocations], *calls = rows(stop())
seen, wrong = set(), {}
for caller, callee, line, count in calls:
    caller, callee = caller.rsplit(".", 1)[-1], callee.rsplit(".", 1)[-1]
    seen.add(callee)
    assert callee not in MADE or callee == f"made_{int(line) - 1}", f"{callee} has the line of other code: {line}"
    if callee not in CALLS.get(caller, ()):
        wrong[caller, callee] = wrong.get((caller, callee), 0) + int(count)
print(f"{samples} samples, {partial} partial, {sum(wrong.values())} wrong: {wrong}")
assert int(samples) >= wanted and int(allocations) == 0
assert seen >= set().union(*CALLS.values()) - MADE and len(seen & MADE) > 1, seen
assert int(partial) < wanted / 100 and sum(wrong.values()) < wanted / 1000
