"""`evofeatures compile`."""

from evofeatures._cli.options import Jobs
from evofeatures._cli.output import note


def compile(jobs: Jobs = -1) -> None:
    """Compile every method's kernels now, as for a container image or a cluster."""
    from joblib import Parallel, delayed

    from evofeatures._core.kernel_cache import cache_folder, can_write
    from evofeatures._core.numba_versions import uses_own_compiler
    from evofeatures._core.threads import thread_count
    from evofeatures._estimators.warm_up import warm_up, warm_up_fits

    folder = cache_folder()
    if not can_write():
        raise ValueError(f"Cannot write to {folder}. Set NUMBA_CACHE_DIR to another folder.")
    groups = warm_up_fits()
    # Two processes must not fill stock Numba's cache at once.
    n_processes = min(thread_count(jobs), len(groups)) if uses_own_compiler() else 1
    run = Parallel(n_processes, return_as="generator_unordered")
    note(f"Compiling the kernels of {len(groups)} families of methods.")
    for count, name in enumerate(run(delayed(warm_up)(*group) for group in groups.items()), 1):
        note(f"[{count}/{len(groups)}] {name}")
    print(f"The kernels for this processor are in {folder}")
