"""From bytes to a typed table. This is the only place that parses text."""
