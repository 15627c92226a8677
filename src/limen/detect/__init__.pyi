from ._boxes import Detections as Detections
from ._detector import FaceDetector as FaceDetector
from ._proposals import CascadeProposer as CascadeProposer
from ._proposals import YuNetProposer as YuNetProposer
from ._second_stage import SecondStage as SecondStage
