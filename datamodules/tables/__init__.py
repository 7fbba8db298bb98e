"""From the cells of a CSV, Excel or Parquet file to features and labels."""
