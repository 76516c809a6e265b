"""Compiled gradient steps in JAX, checked against NumPy."""

# mypy: disable-error-code="import-not-found"
import jax
import numpy as np
from expect import expect_at_least

STEPS = 100
RATE = 0.1

random = np.random.default_rng(0)
inputs = random.standard_normal((256, 64), dtype=np.float32)
targets = random.standard_normal((256, 8), dtype=np.float32)


def loss(weights: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    return ((x @ weights - y) ** 2).mean()


def step(weights: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    return weights - RATE * jax.grad(loss)(weights, x, y)


expected = np.zeros((64, 8), np.float32)
weights, x, y = jax.device_put((expected, inputs, targets), jax.devices("gpu")[0])
compiled = jax.jit(step)
for _ in range(STEPS):
    weights = compiled(weights, x, y)
    expected = expected - RATE * 2 * inputs.T @ (inputs @ expected - targets) / targets.size
np.testing.assert_allclose(np.asarray(weights), expected, atol=2e-3)

expect_at_least("gpu_ops", STEPS)
expect_at_least("h_to_d_bytes", inputs.nbytes + targets.nbytes)
expect_at_least("d_to_h_bytes", expected.nbytes)
