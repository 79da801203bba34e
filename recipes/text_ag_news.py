"""Detect attacks on a topic classifier: the AG News column of the paper's Table III. See --help."""

from drr_lab.text import experiment

if __name__ == "__main__":
    experiment.main("ag_news", profiles=["cpu", "quick", "paper"])
