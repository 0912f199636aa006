"""Code that only one or two notebooks need."""
