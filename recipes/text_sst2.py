"""Detect attacks on a sentiment classifier: the SST-2 column of the paper's Table III. See --help."""

from drr_lab.text import experiment

if __name__ == "__main__":
    experiment.main("sst2", profiles=["cpu", "quick", "paper"])
