"""Run the seeds FIRST-LAST and list those that fail, or run one seed with its trace.

It uses every core, or as many as JOBS in the environment says.
"""

import gc
import os
import sys
import time
from multiprocessing import get_context

from simulation.scenario import simulate


def _outcome(seed):
    """Return the seed, its error if it failed, its number of runs and its seconds of CPU."""
    began, error, runs = time.process_time(), None, 0
    try:
        runs = simulate(seed).runs
    except Exception as failure:
        error = repr(failure)
    return seed, error, runs, time.process_time() - began


def main(seeds):
    first, _, last = seeds.partition("-")
    if not last:
        simulate(int(first), print)
        return 0
    seeds, failures, all_runs, all_seconds = range(int(first), int(last) + 1), 0, 0, 0
    # A seed leaves few cycles until its end, so looking for them often only costs time.
    gc.freeze()
    gc.set_threshold(100_000)
    # Forked workers inherit that, and can find the functions of this file.
    with get_context("fork").Pool(int(os.environ.get("JOBS", 0)) or None) as pool:
        for seed, error, runs, seconds in pool.imap(_outcome, seeds):
            all_runs, all_seconds = all_runs + runs, all_seconds + seconds
            if error:
                failures += 1
                print(f"seed {seed}: {error}", flush=True)
            if seed % 1000 == 0:
                print(f"done up to {seed}", flush=True)
    print(f"{failures} of {len(seeds)} seeds failed; {all_runs} runs; {all_seconds:.0f} s of CPU")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:] or ["1-10000"]))
