"""CuPy's own kernels, cuBLAS, and a kernel compiled at run time, checked against NumPy."""

# mypy: disable-error-code="import-not-found"
import cupy
import numpy as np
from expect import expect_at_least, expect_exact

LAUNCHES = 300
SOURCE = 'extern "C" __global__ void bump(float *x) { x[blockIdx.x * blockDim.x + threadIdx.x] += 1; }'

matrix = np.random.default_rng(0).integers(4, size=(256, 256)).astype(np.float32)
on_gpu = cupy.asarray(matrix)
np.testing.assert_array_equal((on_gpu @ on_gpu + on_gpu).get(), matrix @ matrix + matrix)

bump = cupy.RawKernel(SOURCE, "bump")
with cupy.cuda.Stream():
    for _ in range(LAUNCHES):
        bump((256,), (256,), (on_gpu,))
    np.testing.assert_array_equal(on_gpu.get(), matrix + LAUNCHES)

expect_exact("gpu_ops", LAUNCHES, "operation=bump")
expect_at_least("h_to_d_bytes", matrix.nbytes)
expect_at_least("d_to_h_bytes", 2 * matrix.nbytes)
