"""The paper's method: label features, their relocation, the hinge losses and the model."""

from drr.autoencoder.model import METHODS, Autoencoder, Dense, Network, Objective

__all__ = ["METHODS", "Autoencoder", "Dense", "Network", "Objective"]
