"""A Triton kernel that torch.compile generates, and launches through a launcher of its own."""

# mypy: disable-error-code="import-not-found"
import torch
from expect import expect_exact

CALLS = 200


def wave(x: torch.Tensor) -> torch.Tensor:
    return torch.sin(x) + x


values = torch.linspace(0, 10, 4096)
on_gpu = values.cuda()
# With one configuration there is nothing to tune, so the kernel runs only when called.
compiled = torch.compile(wave, fullgraph=True, options={"triton.autotune_pointwise": False, "compile_threads": 1})
for _ in range(CALLS):
    result = compiled(on_gpu)
torch.testing.assert_close(result.cpu(), wave(values), rtol=1e-4, atol=1e-4)
expect_exact("gpu_ops", CALLS, "operation=triton_poi_fused_add_sin_0")
