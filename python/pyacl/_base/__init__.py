"""What every operator checks and describes: arguments, dtypes, layouts, quantization and errors."""
