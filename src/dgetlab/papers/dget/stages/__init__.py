"""The entry points of this paper's jobs. Each has its own module, because its imports define its cache key."""
