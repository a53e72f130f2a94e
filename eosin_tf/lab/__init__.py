"""A lab's own calibration: its sample, the fit to its verdicts, and the report on both."""
