"""The trial table's contract, and observers that are not people."""

import lazy_loader

__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]
__all__ = ["SimulatedObserver", "TrialFormat", "Trials", "read_trials"]
