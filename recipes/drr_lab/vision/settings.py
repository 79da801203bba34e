"""What the image experiments fix: data sets, profiles, attack budgets and the paper's settings."""

from dataclasses import dataclass

from drr.training import Schedule
from drr.vision.attacks import Attack


@dataclass(frozen=True)
class DataSet:
    title: str
    hub: str
    architecture: str
    narrow: float  # the share of the paper's channels that the `cpu` profile keeps
    epochs: tuple[int, int]  # of the narrow victim, and of the full one
    mirror: bool  # whether a mirrored image keeps its class
    budgets: tuple[float, float, float, float]  # FGSM L2 and L-inf, then PGD L2 and L-inf
    fidelity: float  # the paper's lambda
    margin: float  # the paper's d
    counterexamples: int = 8  # the size of the paper's set Sigma
    square_budget: float = 8 / 255
    hub_config: str | None = None
    # Our victims train briefly. Their probabilities at this temperature stand in for those of a surer one.
    overfitting: float = 0.5

    @property
    def paper_attacks(self) -> dict[str, Attack]:
        """The six attacks of Table I. That its DeepFool read probabilities is our inference."""
        fgsm_l2, fgsm_linf, pgd_l2, pgd_linf = self.budgets
        return {
            "fgsm-l2": Attack("fgsm-l2", fgsm_l2),
            "fgsm-linf": Attack("fgsm-linf", fgsm_linf),
            "pgd-l2": Attack("pgd-l2", pgd_l2),
            "pgd-linf": Attack("pgd-linf", pgd_linf),
            "deepfool-l2-softmax": Attack("deepfool-l2", temperature=self.overfitting),
            "deepfool-linf-softmax": Attack("deepfool-linf", temperature=self.overfitting),
        }

    @property
    def attacks(self) -> dict[str, Attack]:
        """Table I's attacks, then subtler ones and a black-box one."""
        return self.paper_attacks | {
            "deepfool-l2": Attack("deepfool-l2"),
            "deepfool-linf": Attack("deepfool-linf"),
            "deepfool-overshoot": Attack("deepfool-l2", options={"overshoot": 1.0}),
            "fgsm-8": Attack("fgsm-linf", 8 / 255),
            "pgd-8": Attack("pgd-linf", 8 / 255),
            "pgd-2": Attack("pgd-linf", 2 / 255),
            "carlini-wagner": Attack("carlini-wagner"),
            "square": Attack("square", self.square_budget),
        }


# fmt: off
DATA_SETS = {
    "mnist": DataSet(
        "MNIST", "ylecun/mnist", "cnn", narrow=0.5, epochs=(1, 6), mirror=False,
        budgets=(10, 0.5, 2, 0.15), fidelity=3, margin=0.16, square_budget=0.3,
    ),
    "svhn": DataSet(
        "SVHN", "ufldl-stanford/svhn", "vgg", narrow=0.25, epochs=(4, 20), mirror=False,
        budgets=(5, 0.15, 2, 0.15), fidelity=5, margin=0.16, hub_config="cropped_digits",
    ),
    "cifar10": DataSet(
        "CIFAR-10", "uoft-cs/cifar10", "vgg", narrow=0.25, epochs=(7, 16), mirror=True,
        budgets=(5, 0.15, 1, 0.15), fidelity=4, margin=0.2,
    ),
    "cifar100": DataSet(
        "CIFAR-100", "uoft-cs/cifar100", "vgg", narrow=0.25, epochs=(9, 35), mirror=True,
        budgets=(5, 0.15, 2, 0.15), fidelity=3, margin=0.14, counterexamples=20,
        overfitting=0.23,  # Which gives it the median lead that CIFAR-10's has, on development rows.
    ),
    "sample": DataSet(
        "scikit-learn's digits", "", "cnn", narrow=0.5, epochs=(12, 12), mirror=False,
        budgets=(2, 0.3, 1, 0.15), fidelity=3, margin=0.16, square_budget=0.3,
    ),
}
# fmt: on
PAPER_DATA_SETS = ("mnist", "svhn", "cifar10", "cifar100")


@dataclass(frozen=True)
class Profile:
    full_width: bool  # the paper's victims, and autoencoders of the same build
    training_rows: int | None  # None takes them all
    schedule: Schedule  # of the paper's autoencoders
    fitting_rows: int  # of the default guard
    negatives: int  # benign test images; half as many get each harmless change
    successes: int  # test attacks wanted per cell of Table I; other cells want two fifths of that


PROFILES = {
    "quick": Profile(False, 5000, Schedule(250, 32), fitting_rows=1000, negatives=500, successes=60),
    "cpu": Profile(False, None, Schedule(1500, 64, bfloat16=True), fitting_rows=3000, negatives=2000, successes=250),
    "paper": Profile(True, None, Schedule(3000, 128, 2e-3), fitting_rows=5000, negatives=5000, successes=500),
}
