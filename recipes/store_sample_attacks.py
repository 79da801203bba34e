"""Attack the sample's test sentences with PWWS and store the attempts in the package, for `--data sample`."""

from rich.progress import track

from drr.core.files import replacing
from drr_lab.text import attempts
from drr_lab.text.bench import READY_MADE_VICTIM, SAMPLE_ATTACKS, Bench


def main() -> None:
    bench = Bench.open("sample", victim=READY_MADE_VICTIM)
    with replacing(SAMPLE_ATTACKS) as draft:
        for attempt in track(bench.attack("pwws", bench.data.test), "Attacking", total=len(bench.data.test)):
            attempts.append(draft, attempt)


if __name__ == "__main__":
    main()
