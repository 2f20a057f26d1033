"""The one path by which rows enter: columns of any kind in, validated arrays out."""

from empbayes.data.dataset import Dataset
from empbayes.data.opening import open_dataset, read_table
from empbayes.data.table import Estimates, RowCounts, Table

__all__ = ["Dataset", "Estimates", "RowCounts", "Table", "open_dataset", "read_table"]
