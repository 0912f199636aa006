"""What a study runs: its settings, its jobs and where their files lie."""
