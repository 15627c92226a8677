"""Simulated observers, for rehearsing a study and for testing an analysis against known truth."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# A simulated observer of average ability sees an average image half the time at this duration.
_THRESHOLD_MS = 25.0
_EASE_PER_DOUBLING = 1.5
_UNLIMITED_MS = 200.0


def simulated_ease(image: str, *, seed: int = 0) -> float:
    """Return a standard normal ease, in logits, that depends only on the name and the seed."""
    return float(np.random.default_rng([seed, zlib.crc32(image.encode())]).normal())


@dataclass(frozen=True)
class SimulatedObserver:
    """An observer who either sees the answer or guesses among the alternatives.

        P(sees) = (1 − lapse) · σ(ability + ease + 1.5 · log₂(duration / 25 ms))

    Looking for longer than 200 ms, or without a limit, helps no further. Response times are
    log-normal around `median_rt_ms`, and longer for what is harder to see.

    Parameters
    ----------
    ability : float
        In logits; 0 is average.
    lapse : float
        The share of trials that are guessed, however easy.
    median_rt_ms : float
        The median response time, on trials that are seen three times in four.

    Examples
    --------
    >>> SimulatedObserver(lapse=0).p_sees(duration_ms=25)
    0.5
    """

    ability: float = 0.0
    lapse: float = 0.02
    median_rt_ms: float = 600.0

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "SimulatedObserver":
        """Return one member of a population that varies in ability, care and speed.

        Parameters
        ----------
        rng : numpy.random.Generator
            The source of the variation.

        Returns
        -------
        SimulatedObserver
        """
        return cls(
            ability=float(rng.normal(0.0, 0.6)),
            lapse=float(rng.beta(1.0, 40.0)),
            median_rt_ms=float(600.0 * rng.lognormal(0.0, 0.15)),
        )

    def p_sees(self, *, ease: float = 0.0, duration_ms: float | None = None) -> float:
        """Return the probability of answering from sight rather than by guessing.

        Parameters
        ----------
        ease : float
            The image's ease, in logits.
        duration_ms : float, optional
            How long it is shown; without a limit by default.

        Returns
        -------
        float
        """
        looked_ms = min(duration_ms or _UNLIMITED_MS, _UNLIMITED_MS)
        logit = self.ability + ease + _EASE_PER_DOUBLING * math.log2(looked_ms / _THRESHOLD_MS)
        return (1.0 - self.lapse) * 0.5 * (1.0 + math.tanh(logit / 2.0))

    def answer(
        self,
        alternatives: Sequence[str],
        truth: str | None,
        rng: np.random.Generator,
        *,
        ease: float = 0.0,
        duration_ms: float | None = None,
    ) -> tuple[str, float]:
        """Return a response and its time in milliseconds.

        Parameters
        ----------
        alternatives : sequence of str
            The possible responses.
        truth : str or None
            The right one. Without it, the response is a guess.
        rng : numpy.random.Generator
            The source of the noise.
        ease, duration_ms : float
            As for `p_sees`.

        Returns
        -------
        response : str
        rt_ms : float
        """
        p_sees = self.p_sees(ease=ease, duration_ms=duration_ms)
        guess = alternatives[int(rng.integers(len(alternatives)))]
        response = truth if rng.random() < p_sees and truth else guess
        return response, float(self.median_rt_ms * rng.lognormal(0.4 * (0.75 - p_sees), 0.2))
