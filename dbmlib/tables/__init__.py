"""A user's table on its way to visible units: file, data frame, ``Columns``, units, and back."""
