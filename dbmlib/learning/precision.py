"""Which arithmetic a learner's products use."""

from dataclasses import replace
from typing import Annotated, Any

from ..backend import Backend, get_backend
from ..support.settings import Setting


def _check_product_bits(name: str, value: Any) -> int:
    if value not in (16, 32):
        raise ValueError(f"{name} must be 16 or 32; got {value!r}")
    return int(value)


ProductBits = Annotated[
    int,
    Setting(
        "{16, 32}",
        "With 16, the products read a 16-bit copy of the float32 weights, which is faster for a"
        " large model. The NumPy back end, and a processor without AVX2, always use 32.",
        _check_product_bits,
    ),
]


def select_learning_backend(settings: Any) -> tuple[Any, Backend]:
    """Return ``settings`` with the ``product_bits`` in force, and the back end that has them."""
    backend = get_backend(settings.backend).get_reduced_precision_backend()
    if settings.product_bits == 16:
        backend = backend.with_16_bit_products()
    return replace(settings, product_bits=backend.product_bits), backend
