"""Kill the example's workflow at random moments and fill its disk, then compare with an undisturbed run.

    unshare --map-root-user --mount python benchmarks/faults.py

The namespace lets the script mount a small disk of its own, so it needs Linux.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from run_results import list_differences, read_reproducible_results

#: As a power cut does, as the kernel does when memory runs out, as a scheduler does, and Ctrl-C.
KILLS = {
    "SIGKILL to all": lambda run: os.killpg(run.pid, signal.SIGKILL),
    "SIGKILL to Snakemake alone": lambda run: run.kill(),
    "SIGTERM to all": lambda run: os.killpg(run.pid, signal.SIGTERM),
    "SIGINT to all": lambda run: os.killpg(run.pid, signal.SIGINT),
}
SHORT_GRID = "fit: {clusters: [3, 6]}"  # Every rule, and fewer jobs of the same kind.
LONG_BATCH = "fit: {clusters: [12], restarts: 40, accelerate: false}"
BATCH = Path("results/example/order2/T12/restarts0-39.npz")


class Workflow:
    def __init__(self, directory, cores, settings=SHORT_GRID, target="all"):
        directory.mkdir()
        # The log and the settings lie beside the directory, where a full disk does not reach them.
        self.directory, self.log = directory, directory.with_suffix(".log")
        overlay = directory.with_suffix(".yaml")
        overlay.write_text(settings)
        self.command = [sys.executable, "-m", "interplay.commands.workflow", target]
        self.command += ["--cores", str(cores), "--configfile", overlay]

    def start_run(self):
        with self.log.open("a") as log:
            return psutil.Popen(
                self.command, cwd=self.directory, stdout=log, stderr=log, start_new_session=True
            )

    def finish_run(self):
        if self.start_run().wait():
            sys.exit(f"FAILED in {self.directory}:\n{self.log.read_text()[-3000:]}")

    def count_finished_jobs(self):
        return len(list(self.directory.glob("results/**/benchmarks/*.tsv")))

    def read_results(self):
        return read_reproducible_results(self.directory / "results")

    def check_results(self, expected, description):
        self.finish_run()
        if differing := list_differences(actual := self.read_results(), expected):
            sys.exit(f"FAILED after {description}: {', '.join(differing)} differ")
        print(f"{description}: the same {len(actual)} files", flush=True)


def kill_runs_randomly(root, cores, expected, kills, rng):
    """Each start resumes the last, and is killed up to two seconds after up to three more jobs end."""
    kill_count = 0
    while kill_count < kills:
        workflow, initial_count = Workflow(root / f"killed{kill_count}", cores), kill_count
        while kill_count < kills:
            jobs, kill_name = workflow.count_finished_jobs() + rng.randrange(4), rng.choice([*KILLS])
            run = workflow.start_run()
            while workflow.count_finished_jobs() < jobs and run.poll() is None:
                time.sleep(0.05)
            with suppress(psutil.TimeoutExpired):
                if run.wait(rng.uniform(0.2, 2)):
                    sys.exit(f"FAILED to resume:\n{workflow.log.read_text()[-3000:]}")
                break
            KILLS[kill_name](run)
            if not run.wait():  # It finished before the signal took effect.
                break
            kill_count += 1
            print(f"  {kill_name}, with {workflow.count_finished_jobs()} jobs done", flush=True)
        workflow.check_results(expected, f"{kill_count - initial_count} kills")


def fill_disk(root, cores, expected, size):
    workflow = Workflow(root / "full", cores)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "none", workflow.directory], check=True)
    try:
        if not workflow.start_run().wait() or "No space left on device" not in workflow.log.read_text():
            sys.exit(f"FAILED to name the full disk:\n{workflow.log.read_text()[-3000:]}")
        subprocess.run(["mount", "-o", "remount,size=1G", workflow.directory], check=True)
        workflow.check_results(expected, f"a disk full at {size / 1e6:.1f} MB")
    finally:
        subprocess.run(["umount", workflow.directory], check=True)


def resume_batch(root, cores):
    uninterrupted, interrupted = (
        Workflow(root / name, cores, LONG_BATCH, BATCH) for name in ("uninterrupted", "interrupted")
    )
    uninterrupted.finish_run()

    def list_checkpoints():
        with suppress(FileNotFoundError):  # They are deleted when the batch ends.
            paths = interrupted.directory.glob("results/.interplay/checkpoints/*/*/[!.]*.npz")
            return {(path.name, path.stat().st_mtime_ns) for path in paths}
        return set()

    run = interrupted.start_run()
    while len(list_checkpoints()) < 20 and run.poll() is None:
        time.sleep(0.02)
    KILLS["SIGKILL to all"](run)
    run.wait()
    initial_checkpoints, run = list_checkpoints(), interrupted.start_run()
    seen_checkpoints = set(initial_checkpoints)
    while run.poll() is None:
        seen_checkpoints |= list_checkpoints()
        time.sleep(0.02)
    if len(dict(seen_checkpoints)) < len(seen_checkpoints):
        sys.exit("FAILED: a finished restart ran again")
    interrupted.check_results(
        uninterrupted.read_results(),
        f"a batch of 40 killed after {len(initial_checkpoints)} restarts, none of which ran again",
    )


def run_benchmark():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # In the background, runs would ignore it.
    rng = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        undisturbed = Workflow(root / "undisturbed", options.cores)
        undisturbed.finish_run()
        expected = undisturbed.read_results()
        size = sum(path.stat().st_size for path in undisturbed.directory.rglob("*"))
        print(f"undisturbed: {undisturbed.count_finished_jobs()} jobs, {size / 1e6:.1f} MB", flush=True)
        kill_runs_randomly(root, options.cores, expected, options.kills, rng)
        fill_disk(root, options.cores, expected, int(size * rng.uniform(0.1, 0.7)))
        resume_batch(root, options.cores)


if __name__ == "__main__":
    run_benchmark()
