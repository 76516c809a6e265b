"""Three PyTorch workloads, served as scripts/hardware/resident.py describes."""

# mypy: disable-error-code="import-not-found"
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torchvision
import transformers

Step = Callable[[int], None]
DEVICE = "cuda"


def decode() -> Step:
    """GPT-2 small with random weights generates 16 tokens from 16."""
    with torch.device(DEVICE):
        model = transformers.GPT2LMHeadModel(transformers.GPT2Config()).to(torch.bfloat16).eval()
        prompt = torch.randint(1, 50000, (1, 16))
    mask = torch.ones_like(prompt)

    def step(operations: int) -> None:
        for _ in range(operations):
            model.generate(
                prompt, attention_mask=mask, min_new_tokens=16, max_new_tokens=16, do_sample=False, pad_token_id=0
            )

    return step


def train() -> Step:
    """ResNet-50 learns from a batch of 32 in pinned memory."""
    with torch.device(DEVICE):
        model = torchvision.models.resnet50()
        labels = torch.randint(1000, (32,))
    images = torch.randn(32, 3, 224, 224).pin_memory()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)

    def step(operations: int) -> None:
        for _ in range(operations):
            optimizer.zero_grad()
            with torch.autocast(DEVICE, torch.bfloat16):
                loss = torch.nn.functional.cross_entropy(model(images.to(DEVICE, non_blocking=True)), labels)
            loss.backward()
            optimizer.step()
            loss.item()

    return step


def small_ops() -> Step:
    start = torch.zeros(256, device=DEVICE)

    def step(operations: int) -> None:
        y = start
        for _ in range(operations):
            y = y + 1

    return step


def start_profiler(mode: str) -> object:
    # At its default limit of 128 MB it would stop recording part of the way through, and look cheap.
    settings = Path("kineto.conf").resolve()
    settings.write_text("ACTIVITIES_MAX_GPU_BUFFER_SIZE_MB=2000\n")
    os.environ["KINETO_CONFIG"] = str(settings)
    kinds = torch.profiler.ProfilerActivity
    activities = {"cuda": [kinds.CUDA], "stacks": [kinds.CPU, kinds.CUDA]}[mode]
    profiler = torch.profiler.profile(activities=activities, with_stack=mode == "stacks")
    profiler.start()
    return profiler


def serve(steps: dict[str, Step]) -> None:
    with open(sys.argv[1]) as requests, open(sys.argv[2], "w", buffering=1) as replies:
        print(os.getpid(), file=replies)
        for request in requests:
            name, operations = request.split()
            # The GPU has been serving other processes since the last step.
            steps["small-ops"](1)
            torch.cuda.synchronize()
            start = time.perf_counter_ns()
            steps[name](int(operations))
            torch.cuda.synchronize()
            print(time.perf_counter_ns() - start, file=replies)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    steps = {"decode": decode(), "train": train(), "small-ops": small_ops()}
    # First steps take seconds. Here every tool's process takes them at the same time.
    for step in steps.values():
        step(1)
    mode = os.environ.get("BENCH_TORCH_PROFILER")
    _profiler = mode and start_profiler(mode)
    serve(steps)


if __name__ == "__main__":
    main()
