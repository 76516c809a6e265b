"""CPU time in each kind of frame, thread and worker."""

import asyncio
import multiprocessing
import threading

from toolkit import burn


class Model:
    def forward(self):
        burn(0.8)
        burn(1.2)


def batches():
    yield
    burn(0.2)


async def serve():
    await asyncio.sleep(0)
    burn(0.2)


def größe_損失():
    burn(0.2)


def forked():
    burn(0.2)


def spawned():
    burn(0.2)


if __name__ == "__main__":
    Model().forward()
    list(batches())
    asyncio.run(serve())
    for worker in (
        multiprocessing.get_context("fork").Process(target=forked),
        multiprocessing.get_context("spawn").Process(target=spawned),
        threading.Thread(target=größe_損失),
    ):
        worker.start()
        worker.join()
