"""A sleep, a lock, a wait for the GIL and garbage collections, each on its own line."""

import ctypes
import gc
import threading
import time

from toolkit import burn, run

# A call through this keeps the GIL.
holding = ctypes.PyDLL(None)
done = []


def wants_gil():
    while not done:
        time.sleep(0.01)


def holds_gil():
    holding.usleep(600_000)


def contends():
    thread = threading.Thread(target=wants_gil)
    thread.start()
    time.sleep(0.05)
    holds_gil()
    done.append(True)
    thread.join()


def blocks():
    run("sleep", time.sleep, 0.2)
    lock = threading.Lock()
    lock.acquire()
    run("lock", lock.acquire, True, 0.2)


def allocates(seconds):
    deadline = time.thread_time() + seconds
    while time.thread_time() < deadline:
        [[] for _ in range(100_000)]


def bystander():
    burn(0.2)


class Cycle:
    """Gives the GIL to another thread in the middle of a collection."""

    def __init__(self):
        self.itself = self

    def __del__(self):
        thread = threading.Thread(target=bystander)
        thread.start()
        thread.join()


def collects():
    Cycle()
    gc.collect()


blocks()
contends()
allocates(0.4)
collects()
