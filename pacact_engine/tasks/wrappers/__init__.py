"""What can be put around any task: its reward, delays, lighting and noise, and memory of the past."""
