"""The tensor operations that networks are written in, and what a back end must offer to run them."""

from collections.abc import Callable
from typing import Protocol, Self

from ..motion.rotations import Array
from .weights.tensors import Weight


class Tensor(Protocol):
    """Float32 values [batch, tokens, width]. The right side of + and * may have axes of length 1."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __add__(self, other: Self, /) -> Self: ...

    def __mul__(self, other: Self, /) -> Self: ...

    def __getitem__(self, index: tuple[slice, slice, slice], /) -> Self:
        """Cut out a range along each axis."""


class Ops(Protocol):
    def constant(self, values: Array) -> Tensor:
        """Bring in an array of up to three axes."""

    def linear(self, x: Tensor, weight: Weight, bias: Array | None = None, *, exact: bool = False) -> Tensor:
        """x Wᵀ + bias. With `exact`, the product is in F32 whatever the back end's precision."""

    def layer_norm(self, x: Tensor, gain: Array, bias: Array, epsilon: float) -> Tensor: ...

    def rms_norm(self, x: Tensor, gain: Array, epsilon: float) -> Tensor: ...

    def gelu(self, x: Tensor) -> Tensor:
        """The exact form, with erf."""

    def silu(self, x: Tensor) -> Tensor: ...

    def relu(self, x: Tensor) -> Tensor: ...

    def arctan2(self, y: Tensor, x: Tensor) -> Tensor:
        """Of two tensors of one shape."""

    def rope(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        """Turn the two halves of each head against each other, by angles [1, tokens, half a head]."""

    def attention(self, q: Tensor, k: Tensor, v: Tensor, head_size: int) -> Tensor:
        """Unmasked. k and v may have other tokens than q, and fewer heads: neighbouring heads of q then share one."""

    def join(self, *parts: Tensor, axis: int = 1) -> Tensor:
        """Put tensors one after another: by default their tokens."""


class Resident(Protocol):
    """A result that may still be on its device. Networks there take it directly; `np.asarray` fetches it."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __array__(self) -> Array: ...


def require(condition: bool, operation: str, *shapes: tuple[int, ...]) -> None:
    """Check shapes here: native code would read out of bounds or abort, and crash Blender."""
    if not condition:
        raise ValueError(f"{operation} cannot take the shapes {shapes}")


Network = Callable[..., Tensor]  # Takes the Ops, then its input tensors.


class Backend(Protocol):
    @property
    def name(self) -> str:
        """The back end and its kernels, for reports."""

    @property
    def fast(self) -> bool:
        """Whether products are rounded more coarsely than F32."""

    @property
    def arithmetic(self) -> str:
        """Back ends with the same value round the same way when fast, so they share one self-check."""

    @property
    def batch_tokens(self) -> int:
        """The number of tokens up to which a larger batch is quicker per token."""

    def compile(self, network: Network) -> Callable[..., Resident]:
        """Prepare a network that runs many times. Its weights stay in memory as long as the result does."""

    def run_once(self, network: Network, *inputs: Resident) -> Resident:
        """Run a network and release its weights. This streams a network that is too large for memory."""
