"""LeRobot datasets, their decoded frames and training batches."""
