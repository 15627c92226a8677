"""Noticing stimuli that are replaced or deleted while a study is served."""

from limen.study._design.study import StimulusChanged, Study


class FileWatch:
    """Reads a file again only if its size or its time of change differs from that at the start."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._at_start = [self._stamp(number) for number in range(len(study.stimuli))]

    def changed(self) -> list[str]:
        """Return the files in the folder of stimuli that participants can no longer be shown."""
        gone, names = self._study.withdrawn_stimuli(), []
        for number, stamp in enumerate(self._at_start):
            if number not in gone and self._stamp(number) != stamp:
                try:
                    self._study.read_stimulus(number)
                except StimulusChanged:
                    names.append(self._study.stimuli[number].file)
        return names

    def _stamp(self, number: int) -> tuple[int, int] | None:
        try:
            status = self._study.path_of(number).stat()
        except FileNotFoundError:
            return None
        return status.st_size, status.st_ctime_ns
