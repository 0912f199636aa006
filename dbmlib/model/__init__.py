"""Section 2: the model, on the host and on a back end, and the six strategies."""
