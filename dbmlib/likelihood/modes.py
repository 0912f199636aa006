"""Re-exports the clustering of ``model.clusters`` for ``diagnosis``."""

from ..model.clusters import cluster_rows

__all__ = ["cluster_rows"]
