"""The text experiments. `bench.Bench` holds a data set's rows, a victim and the attacks on it."""
