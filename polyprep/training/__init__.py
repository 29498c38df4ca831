"""Making a run: training data, objective, steps, processes and the run folder."""
