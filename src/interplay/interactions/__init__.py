"""What interacts: the paper's measures, the interaction test and the ranked pairs."""
