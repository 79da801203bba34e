"""Other detectors, and the contest that sets them beside the default guard."""
