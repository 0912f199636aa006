"""A notebook's side of a job: its inputs and its record."""
