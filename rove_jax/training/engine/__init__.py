"""What every stage shares: the step, the loop, the devices and the run folder."""
