"""The worker: claims a job, supervises its process and stores its events."""
