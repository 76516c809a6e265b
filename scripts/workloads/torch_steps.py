"""PyTorch workloads, under the profiler that BENCH_PROFILER names, if any."""

# mypy: disable-error-code="import-not-found"
import os
from pathlib import Path

import torch
import torchvision
from decoder import Decoder
from serve import Step, serve
from transformers import GPT2Config, GPT2LMHeadModel

DEVICE = "cuda"


def decode() -> Step:
    """GPT-2 small with random weights generates tokens from a prompt of 16."""
    with torch.device(DEVICE):
        model = GPT2LMHeadModel(GPT2Config()).to(torch.bfloat16).eval()
        prompt = torch.randint(1, 50000, (1, 16))
    mask = torch.ones_like(prompt)

    def step(tokens: int) -> None:
        model.generate(
            prompt, attention_mask=mask, min_new_tokens=tokens, max_new_tokens=tokens, do_sample=False, pad_token_id=0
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


def matmul() -> Step:
    left, right, product = torch.randn(3, 8192, 8192, device=DEVICE, dtype=torch.bfloat16)

    def step(operations: int) -> None:
        for _ in range(operations):
            torch.mm(left, right, out=product)

    return step


def graph_decode() -> Step:
    """One replay of a CUDA graph for each token, which is then read back."""
    with torch.device(DEVICE):
        model = Decoder().to(torch.bfloat16).requires_grad_(False)
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    torch.cuda.synchronize()
    # Libraries set themselves up on a stream's first use, which a capture forbids.
    with torch.cuda.stream(stream):
        for _ in range(3):
            model()
    with torch.cuda.graph(graph, stream=stream):
        model()

    def step(tokens: int) -> None:
        for _ in range(tokens):
            graph.replay()
            model.token.item()

    return step


def start_profiler(name: str) -> object:
    if name == "proton":
        from triton import profiler as proton

        # Left to choose the backend, it would first compile Triton's driver module.
        return proton.start("proton", context="python", backend="cupti")
    # At its default limit of 128 MB it would stop recording part of the way through, and look cheap.
    settings = Path("kineto.conf").resolve()
    settings.write_text("ACTIVITIES_MAX_GPU_BUFFER_SIZE_MB=2000\n")
    os.environ["KINETO_CONFIG"] = str(settings)
    kinds = torch.profiler.ProfilerActivity
    activities = {"cuda": [kinds.CUDA], "stacks": [kinds.CPU, kinds.CUDA]}[name]
    profiler = torch.profiler.profile(activities=activities, with_stack=name == "stacks")
    profiler.start()
    return profiler


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    scratch = torch.zeros(1, device=DEVICE)
    name = os.environ.get("BENCH_PROFILER")
    _profiler = name and start_profiler(name)
    loops = {"decode": decode, "train": train, "small-ops": small_ops, "matmul": matmul, "graph-decode": graph_decode}
    serve(loops, wake=scratch.zero_, finish=torch.cuda.synchronize)


if __name__ == "__main__":
    main()
