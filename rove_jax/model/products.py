"""Matrix products, in bfloat16 with float32 sums wherever the hardware gains from that."""

import functools
from pathlib import Path

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata

from rove_jax.model.scan import Pair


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
    The leading axes are never merged: devices could not share the rows of (steps * rows, inputs),
    so each would gather and multiply all of them.
    """
    return _product(x.astype(jnp.float32), kernel.astype(jnp.float32), precision)


def kernel_gradient(x: jax.Array, grad: jax.Array, precision: str) -> jax.Array:
    """(inputs, outputs), from a product's (..., inputs) and its (..., outputs) gradient."""
    x, grad = _rounded(x, precision), _rounded(grad, precision)
    # Transposing costs a pass over memory, so it is done to the narrower operand.
    is_wide = x.shape[-1] > grad.shape[-1]
    return _dot(transposed(grad), x).T if is_wide else _dot(transposed(x), grad)


def transposed(x: jax.Array) -> jax.Array:
    """The last axis moved to the front, in a way that keeps a product on the fast path."""
    move = functools.partial(jnp.moveaxis, source=-1, destination=0)
    if jax.default_backend() != "cpu":
        return move(x)
    # Unless it is a call of its own, XLA's CPU back end folds it into the product, which then
    # runs at half the speed, or fuses earlier arithmetic into it, which takes five times as long.
    return set_xla_metadata(jax.jit(move)(x), inlineable="false")


def _dot(x: jax.Array, y: jax.Array) -> jax.Array:
    """Sums over all axes of `y` but the last."""
    precision = "highest" if x.dtype == jnp.float32 else None
    result = jnp.tensordot(
        x, y, y.ndim - 1, precision=precision, preferred_element_type=jnp.float32
    )
    # On CPU, XLA folds a later transpose into the product and then has no kernel for it.
    return jax.lax.optimization_barrier(result) if jax.default_backend() == "cpu" else result


def _rounded(x: jax.Array, precision: str) -> jax.Array:
    return x.astype(jnp.bfloat16 if uses_bfloat16(precision) else jnp.float32)


def _forward(x: jax.Array, kernel: jax.Array, precision: str) -> tuple[jax.Array, Pair]:
    x, kernel = _rounded(x, precision), _rounded(kernel, precision)
    return _dot(x, kernel), (x, kernel)


def _backward(precision: str, saved: Pair, grad: jax.Array) -> Pair:
    x, kernel = saved
    grad = _rounded(grad, precision)
    to_kernel = kernel_gradient(x, grad, precision)
    return _dot(grad, transposed(kernel)), to_kernel


# Automatic differentiation would multiply by transposed operands, and in float32.
@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def _product(x: jax.Array, kernel: jax.Array, precision: str) -> jax.Array:
    return _forward(x, kernel, precision)[0]


_product.defvjp(_forward, _backward)
