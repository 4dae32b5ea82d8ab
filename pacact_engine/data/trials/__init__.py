"""Reading the records of trials on a real robot: a folder of CSV files, or a LeRobot recording."""
