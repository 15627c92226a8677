from ._check import check_labels as check_labels
from ._export import export_for_labelling as export_for_labelling
from ._form import serve_sample as serve_sample
from ._gold import read_gold as read_gold
from ._map import map_labels as map_labels
from ._questions import Question as Question
from ._sample import sample_for_labelling as sample_for_labelling
from ._study import new_labelling_study as new_labelling_study
