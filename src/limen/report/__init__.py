"""The page theme and figures that every report shares. Not part of the public API."""

from limen.report._figures import PALETTE, figure_uri, image_uri, new_figure
from limen.report._pages import render_page, write_report

__all__ = ["PALETTE", "figure_uri", "image_uri", "new_figure", "render_page", "write_report"]
