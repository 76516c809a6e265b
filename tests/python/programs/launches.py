"""Launches whose native stacks are alike, from different lines, callers and short-lived code."""

import threading
import time

from toolkit import Gpu, run

gpu = Gpu()


def layer():
    gpu.launch()
    gpu.launch()


def encoder():
    layer()


def decoder():
    layer()


def steps():
    while True:
        gpu.launch()
        yield


def generate(number):
    scope = {"gpu": gpu}
    source = "\n" * (number % 7) + f"def made_{number % 50}(): gpu.launch()"
    exec(compile(source, f"/made/{number % 3}.py", "exec"), scope)  # noqa: S102
    scope.pop(f"made_{number % 50}")()


def other_thread():
    Gpu().launch()


step = steps()
for number in range(300):
    encoder()
    if number % 3 == 0:
        decoder()
    next(step)
    generate(number)
thread = threading.Thread(target=other_thread)
thread.start()
thread.join()
run("idle", time.sleep, 0.5)
gpu.launch(0.5)
gpu.wait()
