"""A JAX training loop that prepares each batch slowly."""

# mypy: disable-error-code="import-not-found,untyped-decorator,misc"
import jax
import numpy
from expect import captured_alone, expect_first


@jax.jit
def learn(weights: jax.Array, batch: jax.Array) -> jax.Array:
    gradient = jax.grad(lambda weights: (jax.numpy.tanh(batch @ weights) ** 2).mean())(weights)
    return weights - 0.01 * gradient


def next_batch() -> numpy.ndarray:
    shuffled = generator.permutation(examples)  # guilty: shuffle
    return shuffled[:64]


generator = numpy.random.default_rng(0)
examples = generator.normal(size=(20_000, 512)).astype(numpy.float32)
weights = learn(jax.numpy.ones((512, 512)) / 512, next_batch()).block_until_ready()
for _ in captured_alone():
    weights = learn(weights, next_batch())
assert bool(jax.numpy.isfinite(weights).all())
expect_first(__file__, "guilty: shuffle")
