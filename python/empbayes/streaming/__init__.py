"""Rows that stay in files or on a cluster, fitted and scored one batch at a time."""

from empbayes.streaming.dataset import StreamedDataset, open_stream
from empbayes.streaming.posterior import StreamedPosterior

__all__ = ["StreamedDataset", "StreamedPosterior", "open_stream"]
