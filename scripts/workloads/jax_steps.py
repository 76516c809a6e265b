"""A JAX workload: a perceptron of eight layers learns from batches in host memory, and each loss is read back."""

# mypy: disable-error-code="import-not-found,untyped-decorator,misc"
import jax
import numpy
from serve import Step, serve

LAYERS, WIDTH, BATCH = 8, 1024, 256


def loss_of(layers: list[jax.Array], batch: jax.Array) -> jax.Array:
    state = batch
    for weights in layers:
        state = jax.numpy.tanh(state @ weights)
    return ((state - batch) ** 2).mean()


@jax.jit
def learn(layers: list[jax.Array], batch: jax.Array) -> tuple[list[jax.Array], jax.Array]:
    loss, gradients = jax.value_and_grad(loss_of)(layers, batch)
    return [weights - 0.01 * gradient for weights, gradient in zip(layers, gradients, strict=True)], loss


def train() -> Step:
    # Without its CUDA plugin JAX would quietly use the CPU.
    device = jax.devices("gpu")[0]
    normal = numpy.random.default_rng(0).standard_normal
    layers = [jax.device_put(normal((WIDTH, WIDTH), numpy.float32) / WIDTH**0.5, device) for _ in range(LAYERS)]
    batch = normal((BATCH, WIDTH), numpy.float32)

    def step(operations: int) -> None:
        for _ in range(operations):
            layers[:], loss = learn(layers, batch)
            float(loss)

    return step


if __name__ == "__main__":
    serve({"train": train})
