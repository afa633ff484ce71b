from linbayes.api.work import Work
from linbayes.core.progress import silent
from linbayes.rows.scan import LocalScan


def access_to(fit):
    """The way to a fit's own rows, for tests below the public API."""
    return fit._rows_in(None, Work(LocalScan(), silent))
