"""Ordinary training loops, each with one usual mistake. Usage: torch_culprits.py MISTAKE eager|compile|graphs"""

# mypy: disable-error-code="import-not-found,misc"
import sys
from collections.abc import Callable

import numpy
import torch
from expect import captured_alone, expect_first

BATCH, WIDTH, CLASSES = 64, 1024, 10
MISTAKE, MODE = sys.argv[1:]
Step = Callable[[], None]


def prepare(model: torch.nn.Module, example: torch.Tensor) -> torch.nn.Module:
    model = model.cuda()
    if MODE == "graphs":
        return torch.cuda.make_graphed_callables(model, (example,))
    return torch.compile(model) if MODE == "compile" else model


class Trainer:
    def __init__(self) -> None:
        layers = [torch.nn.Linear(WIDTH, WIDTH), torch.nn.GELU(), torch.nn.Linear(WIDTH, CLASSES)]
        self.inputs = torch.randn(BATCH, WIDTH, device="cuda")
        self.labels = torch.randint(CLASSES, (BATCH,), device="cuda")
        self.model = prepare(torch.nn.Sequential(*layers), self.inputs)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01)

    def learn(self, inputs: torch.Tensor) -> torch.Tensor:
        self.optimizer.zero_grad()
        scores = self.model(inputs)
        loss = torch.nn.functional.cross_entropy(scores, self.labels)
        loss.backward()
        self.optimizer.step()
        return scores


class Recordings(torch.utils.data.Dataset):
    def __init__(self) -> None:
        self.signal = numpy.random.default_rng(0).normal(size=40_000)

    def __len__(self) -> int:
        return BATCH

    def __getitem__(self, index: int) -> torch.Tensor:
        spectrum = numpy.fft.rfft(self.signal[index:])  # guilty: dataset
        return torch.from_numpy(spectrum[:WIDTH].real).float()


def dataset() -> Step:
    trainer, loader = Trainer(), torch.utils.data.DataLoader(Recordings(), BATCH, pin_memory=True)

    def step() -> None:
        for batch in loader:
            trainer.learn(batch.cuda(non_blocking=True) / 1000)

    return step


def item() -> Step:
    trainer, right = Trainer(), [0]

    def step() -> None:
        hits = trainer.learn(trainer.inputs).argmax(1) == trainer.labels
        for hit in hits.repeat(4).unbind():
            right[0] += hit.item()  # guilty: item

    return step


def unpinned() -> Step:
    trainer, images = Trainer(), torch.randn(BATCH, 512, WIDTH)

    def step() -> None:
        batch = images.to("cuda", non_blocking=True)  # guilty: unpinned
        trainer.learn(batch.mean(1))

    return step


def launches() -> Step:
    state = torch.randn(1, 32, device="cuda")
    layers = [layer for _ in range(16) for layer in (torch.nn.Linear(32, 32), torch.nn.Tanh())]
    model = prepare(torch.nn.Sequential(*layers), state)

    def step() -> None:
        with torch.no_grad():
            for _ in range(20):
                model(state)  # guilty: launches

    return step


torch.set_num_threads(1)
step = {"dataset": dataset, "item": item, "unpinned": unpinned, "launches": launches}[MISTAKE]()
for _ in range(3):
    step()
torch.cuda.synchronize()
for _ in captured_alone():
    step()
expect_first(__file__, f"guilty: {MISTAKE}")
