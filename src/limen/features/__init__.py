"""Images to vectors, as scikit-learn transformers.

Every transformer takes an array of shape (n, height, width) or (n, height, width, 3), or a list
of images of any sizes, on the 8-bit scale. It returns float32 rows, and needs no fitting.
"""

import lazy_loader

__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]
__all__ = [
    "HOG", "BioInspired", "DenseSIFT", "ImageFeatures", "OnnxEmbedding", "Pixels",
    "PretrainedNetwork",
]  # fmt: skip
