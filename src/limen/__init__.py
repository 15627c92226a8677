"""Limen puts human perception to work in computer vision.

`limen.workflows` holds one function for each command. The other packages hold the parts.
"""

__version__ = "0.2.0"
