"""A typed data set: its schema, checks, splits and history features."""
