"""Section 4.2: from a generative model to a classifier."""
