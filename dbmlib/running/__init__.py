"""The loop around every long computation, and its checkpoints."""
