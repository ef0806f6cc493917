"""File formats: CSV, Excel, ARFF and Parquet, each read into a `RawTable`."""
