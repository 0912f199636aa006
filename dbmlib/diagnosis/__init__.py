"""Whether to trust a model: ``measuring`` computes the ``metrics``, and ``findings`` shows them."""
