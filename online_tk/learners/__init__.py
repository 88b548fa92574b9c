"""The River estimators."""

from online_tk.learners.blend import Blend as Blend
from online_tk.learners.cutting_plane import CuttingPlaneSVM as CuttingPlaneSVM
from online_tk.learners.linear import FragmentClassifier as FragmentClassifier
from online_tk.learners.multi_label import MultiLabelSVM as MultiLabelSVM
from online_tk.learners.multi_label import MultiLabelTableSVM as MultiLabelTableSVM
from online_tk.learners.novelty import NoveltyDetector as NoveltyDetector
from online_tk.learners.one_class import OneClassSVM as OneClassSVM
from online_tk.learners.perceptron import KernelPerceptron as KernelPerceptron
from online_tk.learners.perceptron import PassiveAggressive as PassiveAggressive
from online_tk.learners.ranker import Ranker as Ranker
from online_tk.learners.recommended import Classifier as Classifier
from online_tk.learners.recommended import MultiLabelClassifier as MultiLabelClassifier
from online_tk.learners.svm import OnlineSVM as OnlineSVM
from online_tk.learners.svr import OnlineSVR as OnlineSVR
from online_tk.learners.table_svm import TableSVM as TableSVM
