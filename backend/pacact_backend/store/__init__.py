"""Where jobs' files are kept: in the home folder, or in an S3 bucket."""
