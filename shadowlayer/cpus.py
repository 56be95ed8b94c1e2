"""How many CPUs this process may use."""

import os


def usable_cpus() -> int:
    """Count the CPUs that this process may run on, which a batch scheduler or `taskset` may have restricted.

    Returns:
        The size of the process's CPU affinity where the system tells it, and else the number of CPUs in the machine.
    """
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
