"""Dealing labelled boards out to sites, evenly or with a chosen skew."""

from boards.partition.partitioners import Partition, deal, partition
from boards.partition.scheme import Scheme

__all__ = ["Partition", "Scheme", "deal", "partition"]
