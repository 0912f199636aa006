"""The kinds of visible unit, and the transformations of Gaussian ones."""
