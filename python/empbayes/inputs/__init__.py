"""The one path by which rows enter: columns of any kind in, validated arrays out."""

from empbayes.inputs.dataset import Dataset
from empbayes.inputs.opening import open_dataset, read_table
from empbayes.inputs.table import Estimates, RowCounts, Table

__all__ = ["Dataset", "Estimates", "RowCounts", "Table", "open_dataset", "read_table"]
