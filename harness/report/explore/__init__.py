"""The explore page: what the data looks like, and what samplers and models make of it."""
