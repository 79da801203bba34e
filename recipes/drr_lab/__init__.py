"""What the recipes and benchmarks share: data, victims, cached attacks, scoring and reports."""
