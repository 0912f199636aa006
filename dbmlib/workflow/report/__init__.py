"""From the records to tables, verdicts and the report."""
