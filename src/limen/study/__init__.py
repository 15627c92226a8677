"""Browser studies: the study file, the server, its storage and the runner.

Nothing here is public. Studies are made, served and exported through `limen.workflows`.
"""

__all__: list[str] = []
