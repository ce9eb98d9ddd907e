"""Reading and writing the tables that people keep: CSV, Excel, Parquet and JSON Lines."""
