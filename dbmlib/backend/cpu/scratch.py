"""Working space for the kernels: one set for each Python thread, and nothing carries over."""

import threading

from .operand import NonzeroLists
from .product import BLOCKS, DEPTH, ROWS
from .target import PANEL
from .terms import SLOTS, Slots


class Scratch(threading.local):
    def __init__(self) -> None:
        self.lists = NonzeroLists.empty(BLOCKS, ROWS, DEPTH)
        self._slots = Slots.empty(blocks=0)

    def get_slots(self, units: int) -> Slots:
        """Allocate buffers for the terms between two layers of up to ``units``."""
        blocks = -(-units // PANEL)
        if blocks * SLOTS > len(self._slots.panels):
            self._slots = Slots.empty(blocks)
        return self._slots


scratch = Scratch()
