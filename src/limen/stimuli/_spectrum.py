"""Amplitude spectra: noise that shares one, and images made to agree in luminance and spectrum."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from limen.arrays import Floats, Pixels
from limen.errors import InputError
from limen.io import to_pixels

GreyField = NDArray[np.float32]

SPECTRUM_TOLERANCE = 0.02

_FEWEST_ROUNDS, _MOST_ROUNDS = 15, 300
_CARRIED = 0.8
_PHASORS = np.exp(2j * np.pi * np.arange(256) / 256).astype(np.complex64)


def frequencies(shape: tuple[int, ...]) -> NDArray[np.complex128]:
    """Return fx + i·fy, in cycles a pixel, for each coefficient of a real FFT."""
    return fft.rfftfreq(shape[1]) + 1j * fft.fftfreq(shape[0])[:, None]


@lru_cache(maxsize=4)
def _rings(shape: tuple[int, ...]) -> NDArray[np.intp]:
    """Number the rings that are one cycle an image wide."""
    return np.rint(np.abs(frequencies(shape)) * min(shape)).astype(np.intp)


def _ring_sums(amplitude: NDArray[np.floating], shape: tuple[int, ...]) -> Floats:
    """Return each ring's summed amplitude and the root of its power, shape (2, n_rings).

    Sums run over the whole plane, in which most of a real FFT's columns stand for two.
    """
    twice = np.ones(amplitude.shape[1])
    twice[1 : (shape[1] + 1) // 2] = 2
    sums, power = (
        np.bincount(_rings(shape).ravel(), (values * twice).ravel())
        for values in (amplitude, amplitude**2)
    )
    return np.maximum([sums, np.sqrt(power)], 1.0)


def _worst_band(ours: Floats, theirs: Floats, side: int) -> float:
    """Compare ring sums. The corners, past half a cycle a pixel, count as one band."""
    starts = np.arange(side // 2 + 2)
    ratio = np.add.reduceat(ours, starts, axis=1) / np.add.reduceat(theirs, starts, axis=1)
    return float(np.abs(ratio - 1).max())


def spectrum_error(image: Pixels, source: Pixels) -> float:
    """Return the largest relative gap in mean or RMS amplitude, over rings one cycle wide."""
    ours, theirs = (_ring_sums(np.abs(fft.rfft2(x)), x.shape) for x in (image, source))
    return _worst_band(ours, theirs, min(image.shape))


def matched_noise(image: Pixels, *, seed: int = 0) -> Pixels:
    """Return noise with a grey image's mean and amplitude spectrum, and random phases.

    Rounding and clipping to 8 bits would spoil the match, so they alternate with restoring the
    amplitudes until every ring is within 1%. Failing that, the closest attempt is returned.
    Part of the rounding error is carried into the next round, as in ADMM, and less towards the end.
    Otherwise rounds stall where the source's finest detail is as faint as the rounding itself.

    Parameters
    ----------
    image : ndarray of uint8, shape (height, width)
        At least 8 pixels each way.
    seed : int
        The same seed gives the same result.

    Returns
    -------
    ndarray of uint8, shape (height, width)
    """
    if image.ndim != 2 or min(image.shape) < 8:
        raise InputError(f"Matched noise needs a grey image of 8×8 or more, not {image.shape}.")
    shape, rings = image.shape, _rings(image.shape)
    wanted = np.abs(fft.rfft2(image.astype(np.float32)))
    wanted_sums = _ring_sums(wanted, shape)
    spectrum = fft.rfft2(np.random.default_rng(seed).standard_normal(shape, dtype=np.float32))
    spectrum[0, 0] = 1
    gain, carried = np.ones(wanted_sums.shape[1]), np.zeros(shape, np.float32)
    best, least = image, np.inf
    for round_ in range(_MOST_ROUNDS):
        restoring = wanted * gain.astype(np.float32)[rings] / np.maximum(np.abs(spectrum), 1e-9)
        exact = fft.irfft2(spectrum * restoring, shape).clip(0, 255) + carried
        noise = to_pixels(exact)
        carried = _CARRIED * min(1, 1.5 * (1 - round_ / _MOST_ROUNDS)) * (exact - noise).clip(-1, 1)
        spectrum = fft.rfft2(noise - carried)
        sums = _ring_sums(np.abs(fft.rfft2(noise.astype(np.float32))), shape)
        if (
            round_ >= _FEWEST_ROUNDS
            and (error := _worst_band(sums, wanted_sums, min(shape))) < least
        ):
            best, least = noise, error
        if least < SPECTRUM_TOLERANCE / 2:
            break
        gain = np.clip(gain / np.sqrt((sums / wanted_sums).mean(axis=0)), 0.1, 3.0)
    return best


def random_phase(
    amplitude: GreyField, shape: tuple[int, ...], rng: np.random.Generator
) -> GreyField:
    """Return noise of mean 0 and variance 1 whose real FFT is proportional to `amplitude`."""
    phases = _PHASORS.take(rng.integers(256, size=amplitude.shape, dtype=np.uint8))
    return standardised(fft.irfft2(amplitude * phases, shape))


def standardised(values: GreyField) -> GreyField:
    """Return values with mean 0 and, unless they are constant, variance 1."""
    mean, spread = (float(figure[0, 0]) for figure in cv2.meanStdDev(values))
    return (values - mean) * (1 / max(spread, 1e-6))


def with_luminance(values: GreyField, mean: float, contrast: float) -> Pixels:
    """Return 8-bit pixels that have this mean and standard deviation after clipping."""
    unit, centre, spread = standardised(values), mean, contrast
    for _ in range(30):
        pixels = cv2.addWeighted(unit, spread, unit, 0, centre, dtype=cv2.CV_8U)
        got_mean, got_spread = (float(figure[0, 0]) for figure in cv2.meanStdDev(pixels))
        if max(abs(got_mean - mean), abs(got_spread - contrast)) < 0.03 or got_spread == 0:
            break
        centre, spread = centre + mean - got_mean, spread * contrast / got_spread
    return np.asarray(pixels, dtype=np.uint8)


@lru_cache(maxsize=4)
def _narrow_bands(shape: tuple[int, ...]) -> NDArray[np.intp]:
    """Number bands a sixth of an octave wide, or one ring where that is wider."""
    return np.rint(6 * np.log2(_rings(shape).clip(1, min(shape) // 2))).astype(np.intp)


def share_spectrum(images: Sequence[GreyField]) -> list[GreyField]:
    """Filter images of one shape so that each has their geometric mean power in each band.

    All are filtered alike, so none is marked out by having been. The results have mean 0.
    """
    shape = images[0].shape
    bands, spectra = _narrow_bands(shape), [fft.rfft2(image) for image in images]
    for spectrum in spectra:
        spectrum[0, 0] = 0
    power = np.array([np.bincount(bands.ravel(), np.abs(s).ravel() ** 2) for s in spectra]) + 1e-6
    gains = np.sqrt(np.exp(np.log(power).mean(axis=0)) / power).astype(np.float32)
    return [fft.irfft2(s * gain.take(bands), shape) for s, gain in zip(spectra, gains, strict=True)]
