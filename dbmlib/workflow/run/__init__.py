"""Running the jobs."""
