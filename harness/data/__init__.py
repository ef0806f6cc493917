"""From a file, a DataFrame or arrays to a typed and checked data set."""
