"""cuBLAS, cuDNN, a backward pass on autograd's threads, and a CUDA graph, each checked against the CPU."""

# mypy: disable-error-code="import-not-found"
import copy

import torch
from expect import expect_at_least, expect_exact

STEPS = 50
REPLAYS = 7


def train(model: torch.nn.Module, images: torch.Tensor, labels: torch.Tensor) -> float:
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for _ in range(STEPS):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
    return float(loss.item())


def check_training() -> None:
    model = torch.nn.Sequential(
        torch.nn.Conv2d(3, 8, 3),
        torch.nn.BatchNorm2d(8),
        torch.nn.Tanh(),
        torch.nn.Flatten(),
        torch.nn.Linear(8 * 14 * 14, 10),
    )
    images, labels = torch.randn(16, 3, 16, 16), torch.randint(10, (16,))
    on_gpu = train(copy.deepcopy(model).cuda(), images.cuda(), labels.cuda())
    torch.testing.assert_close(on_gpu, train(model, images, labels), rtol=0.02, atol=0.001)
    expect_at_least("gpu_ops", 10 * STEPS)
    # Launched by autograd's thread, which has no Python frames.
    expect_at_least("gpu_ops", STEPS, "function=train,operation~tanh_backward")


def check_product() -> None:
    # Small whole numbers are exact at any precision that cuBLAS may choose.
    matrix = torch.randint(4, (512, 512)).float()
    on_gpu = matrix.pin_memory().cuda(non_blocking=True)
    torch.testing.assert_close((on_gpu @ on_gpu).cpu(), matrix @ matrix)
    expect_at_least("h_to_d_bytes", matrix.nbytes)
    expect_at_least("d_to_h_bytes", matrix.nbytes)


def check_graph() -> None:
    counter = torch.zeros(256, device="cuda")
    counter.add_(1).mul_(2)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        counter.add_(1).mul_(2)
    for _ in range(REPLAYS):
        graph.replay()
    torch.testing.assert_close(counter.cpu(), torch.full((256,), 2.0 ** (REPLAYS + 2) - 2))
    expect_exact("gpu_ops", REPLAYS, "operation=graph")


torch.manual_seed(0)
torch.set_num_threads(2)
check_training()
check_product()
check_graph()
