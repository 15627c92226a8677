"""`limen label`, whose commands `limen.labelling` offers as they are."""

from limen.labelling import check_labels as check_labels
from limen.labelling import export_for_labelling as export_for_labelling
from limen.labelling import map_labels as map_labels
from limen.labelling import new_labelling_study as new_labelling_study
from limen.labelling import sample_for_labelling as sample_for_labelling
from limen.labelling import serve_sample as serve_sample
from limen.labelling import withdraw as withdraw
