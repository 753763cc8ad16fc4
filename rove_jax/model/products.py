"""Matrix products, in bfloat16 with float32 sums wherever the hardware gains from that."""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp


@functools.cache
def uses_bfloat16(precision: str) -> bool:
    """Left to "auto": on accelerators, and on CPUs that have bfloat16 instructions."""
    if precision != "auto":
        return precision == "bfloat16"
    if jax.default_backend() != "cpu":
        return True
    processor = Path("/proc/cpuinfo")
    return processor.exists() and "avx512_bf16" in processor.read_text()


def product(x: jax.Array, kernel: jax.Array, precision: str = "auto") -> jax.Array:
    """float32 (..., outputs) from (..., inputs) and (inputs, outputs).

    `precision` is "float32", "bfloat16" or "auto"; it applies to the gradients' products too.
    """
    rows = x.reshape(-1, x.shape[-1])
    if uses_bfloat16(precision):
        result = _bfloat16_product(rows.astype(jnp.float32), kernel.astype(jnp.float32))
    else:
        result = jnp.dot(rows, kernel, precision="highest", preferred_element_type=jnp.float32)
    return result.reshape(*x.shape[:-1], kernel.shape[-1])


def transposed(x: jax.Array) -> jax.Array:
    """`x.T` in a form that keeps a product with it on the fast path."""
    if jax.default_backend() != "cpu":
        return x.T
    # XLA's CPU back end does a product with a transposed operand in float32, at half the speed.
    return jax.lax.optimization_barrier(x.T.reshape(-1)).reshape(x.shape[::-1])


def _dot(x: jax.Array, y: jax.Array) -> jax.Array:
    result = jnp.dot(x, y, preferred_element_type=jnp.float32)
    # On CPU, XLA folds a later transpose into the product and then has no kernel for it.
    return jax.lax.optimization_barrier(result) if jax.default_backend() == "cpu" else result


def _forward(x: jax.Array, kernel: jax.Array) -> tuple[jax.Array, tuple[jax.Array, jax.Array]]:
    x, kernel = x.astype(jnp.bfloat16), kernel.astype(jnp.bfloat16)
    return _dot(x, kernel), (x, kernel)


def _backward(saved: tuple[jax.Array, jax.Array], grad: jax.Array) -> tuple[jax.Array, jax.Array]:
    x, kernel = saved
    grad = grad.astype(jnp.bfloat16)
    # Transposing costs a pass over memory, so it is done to the narrower operand.
    is_wide = x.shape[1] > 2 * grad.shape[1]
    to_kernel = _dot(transposed(grad), x).T if is_wide else _dot(transposed(x), grad)
    return _dot(grad, transposed(kernel)), to_kernel


# Automatic differentiation would mix float32 gradients into the backward products.
@jax.custom_vjp
def _bfloat16_product(x: jax.Array, kernel: jax.Array) -> jax.Array:
    return _forward(x, kernel)[0]


_bfloat16_product.defvjp(_forward, _backward)
