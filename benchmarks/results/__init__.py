"""The results page: running its specs, and writing its tables from their run folders."""
