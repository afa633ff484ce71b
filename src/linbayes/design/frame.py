"""The former names of `batch_view`'s contents, which analysis/glance.py imports."""

from linbayes.design.batch_view import BatchView as Frame
from linbayes.design.batch_view import naming_rows as reading

__all__ = ["Frame", "reading"]
