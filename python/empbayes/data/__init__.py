"""The one path by which rows enter: columns of any kind in, validated arrays and batches out."""

from empbayes._core.sorting import by_group
from empbayes.data.batches import Batch, Extent, Grouped, Job, Standardised, larger, offsets_of
from empbayes.data.dataset import Dataset
from empbayes.data.estimates import Estimates
from empbayes.data.labels import Label
from empbayes.data.opening import open_dataset, read_table
from empbayes.data.schema import Covariate, Schema
from empbayes.data.source import Source
from empbayes.data.table import RowCounts, Table
