"""Prints the cost of capturing a known stack, without and with 40 more Python frames."""

import statistics
import sys

from probe import library

STACKS, ROUNDS = 32, 31


def chain(frames, through_c):
    """Distinct functions. As with `torch.nn.Module`, every fourth may be called through `__call__`."""
    call = library.timed_capture
    for level in range(frames + 1):
        scope = {"inner": call}
        exec("def function(self=None): return inner()", scope)  # noqa: S102
        call = scope["function"]
        if through_c and level % 4 == 3:
            call = type("Module", (), {"__call__": call})()
    return call


def round_of(stacks):
    for _ in range(30):
        for stack in stacks:
            stack()
    return library.time_captures()


cases = [[chain(*case) for _ in range(STACKS)] for case in [(0, False), (40, False), (40, True)]]
rounds = [[round_of(stacks) for stacks in cases] for _ in range(ROUNDS)]
base, plain, modules = (statistics.median(times) for times in zip(*rounds))
print(f"{sys.version.split()[0]:<10}{base:>10.0f}{plain - base:>+14.0f}{modules - base:>+22.0f}")
