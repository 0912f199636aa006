"""The ``cupy`` back end: products by cuBLAS, and a fused kernel for what lies between them."""

from .backend import CupyBackend

__all__ = ["CupyBackend"]
