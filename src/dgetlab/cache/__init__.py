"""Content-addressed caching: hashing, dependency tracking, jobs, artifact files and output directories."""
