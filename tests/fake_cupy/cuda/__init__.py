from ..counts import counts, meet
from . import runtime

__all__ = ["Event", "Stream", "get_current_stream", "runtime"]


class Stream:
    def __init__(self, *, non_blocking):
        self.ptr = id(self)

    def __enter__(self):
        _current.append(self)
        return self

    def __exit__(self, *error):
        _current.pop()

    def synchronize(self):
        meet(waits=1)


class Event:
    def __init__(self, *, block, disable_timing):
        pass

    def record(self):
        pass

    def synchronize(self):
        """Only paces the replays: more are queued meanwhile."""
        counts["paces"] += 1


_current = [Stream(non_blocking=False)]


def get_current_stream():
    return _current[-1]
