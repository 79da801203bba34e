"""What Prometheus scrapes. No metric shows a score, since scores help an attacker."""

import math
from collections import deque
from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from drr.core.calibration import Calibration
from drr.monitoring import Monitor

RECENT_INPUTS = 1000


class Metrics:
    def __init__(self, calibration: Calibration, monitor: Monitor | None) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("drr_requests", "Requests to /check.", ["status"], registry=registry)
        self.latency = Histogram("drr_request_seconds", "Time to answer a request to /check.", registry=registry)
        self.queued = Gauge("drr_queued_inputs", "Inputs that await a verdict.", registry=registry)
        self.batch_size = Histogram(
            "drr_batch_size", "Inputs checked together.", buckets=[2**n for n in range(9)], registry=registry
        )
        self._checked = Counter("drr_checked", "Inputs given a verdict.", registry=registry)
        self._flagged = Counter("drr_flagged", "Inputs that the guard itself flags.", registry=registry)
        Gauge("drr_calibrated_flag_rate", "The false-alarm rate set by calibration.", registry=registry).set(
            calibration.fpr
        )
        self._rate = Gauge("drr_flag_rate", f"Share flagged of the last {RECENT_INPUTS} inputs.", registry=registry)
        self._drift = Gauge(
            "drr_flag_rate_drift", "Standard deviations from the calibrated flag rate up to it.", registry=registry
        )
        self.probing = Counter("drr_probing", "Inputs taken for part of a search.", registry=registry)
        sharing = Gauge("drr_monitor_sharing", "Whether the monitor's store answers.", registry=registry)
        sharing.set_function(lambda: bool(monitor and monitor.is_sharing))
        self._calibration = calibration
        self._recent: deque[bool] = deque(maxlen=RECENT_INPUTS)

    def record(self, flags: Sequence[bool]) -> None:
        if not flags:
            return
        self._checked.inc(len(flags))
        self._flagged.inc(sum(flags))
        self._recent.extend(flags)
        flagged = sum(self._recent)
        self._rate.set(flagged / len(self._recent))
        self._drift.set(drift(flagged, len(self._recent), self._calibration))


def drift(flagged: int, total: int, calibration: Calibration) -> float:
    """The signed root of the G-statistic, which unlike a z-score stays calm when the first few inputs are flagged.

    It compares traffic with the calibration set, because the threshold itself came from a sample.
    """
    size = len(calibration.scores) + 1
    samples = ((flagged, total), (math.floor(calibration.fpr * size), size))
    pooled = sum(count for count, _ in samples) / (total + size)
    cells = [cell for count, n in samples for cell in ((count, n * pooled), (n - count, n * (1 - pooled)))]
    statistic = 2 * sum(seen * math.log(seen / expected) for seen, expected in cells if seen)
    return math.copysign(math.sqrt(max(statistic, 0)), flagged / total - pooled)
