"""Sections 2.1 and 3: mean field, the recognition net and Gibbs sampling."""
