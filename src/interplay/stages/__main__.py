import sys

from interplay.workflow.fork_server import submit_stage

status = submit_stage(sys.argv[1:])
if status is None:
    from interplay.workflow.stage_runner import run_stage

    status = run_stage(sys.argv[1:])
sys.exit(status)
