"""Attacks on text classifiers, and on the guards in front of them, run by TextAttack.

TextAttack takes seconds to import, so it is loaded by the first attack and not by this package.
"""

from drr.text.attacks.run import Attempt, attack

__all__ = ["Attempt", "attack"]
