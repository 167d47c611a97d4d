"""General utilities: files, deadlines, concurrency, caching, dates and text."""
