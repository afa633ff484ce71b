"""How much more memory this process can have."""

import os
import re
from contextlib import suppress
from pathlib import Path

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"


def free_memory() -> int | None:
    """The least, in bytes, that the machine, a container or `ulimit -v` leaves. `None` if the system does not say."""
    resident, mapped = (1024 * (_number("/proc/self/status", name) or 0) for name in ("RssAnon:", "VmSize:"))
    amounts = [limit - resident for path in _CONTAINER_LIMITS if (limit := _number(path))]
    if kilobytes := _number("/proc/meminfo", "MemAvailable:"):
        amounts.append(1024 * kilobytes)
    elif hasattr(os, "sysconf"):
        amounts.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    if limit := _number("/proc/self/limits", "Max address space"):
        amounts.append(limit - mapped)
    return max(0, min(amounts)) if amounts else None


def _number(path: str, label: str = "") -> int | None:
    """The one that follows the label at the start of a line. Linux writes a word where there is no limit."""
    with suppress(OSError):
        if found := re.search(rf"^{label}\s*(\d+)", Path(path).read_text(errors="replace"), re.MULTILINE):
            return int(found[1])
    return None
