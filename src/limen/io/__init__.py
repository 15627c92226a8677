"""Images, tables and archives: the one reader and the one writer of each."""

import lazy_loader

__getattr__ = lazy_loader.attach_stub(__name__, __file__)[0]
__all__ = ["ImageBatch", "list_images", "read_image", "read_images", "read_labels", "read_table"]
