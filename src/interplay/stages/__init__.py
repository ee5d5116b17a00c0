"""One small script for each workflow rule: `python -m interplay.stages NAME --option VALUE ...`."""
