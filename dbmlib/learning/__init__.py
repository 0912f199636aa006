"""Algorithms 1 and 2, and the RBM learners of the slides."""
