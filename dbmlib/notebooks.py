"""What the notebooks use beside ``dbmlib`` itself. It needs the ``workflow`` extra."""

from .inference.sampling import visible_probabilities
from .learning.epk import match_moments
from .likelihood.annealing import clamped_ais
from .model.strategies import STRATEGIES, slowest
from .support.project import REFERENCE
from .workflow.config import paper, schema
from .workflow.config.records import Records
from .workflow.experiments import (
    densities,
    rbm_scores,
    real_inputs,
    shifts,
    small_tasks,
    svm,
    timing,
)
from .workflow.experiments.linear_probe import fit_linear_probe
from .workflow.figures import charts, diagrams, plots
from .workflow.notebook import standalone
from .workflow.notebook.parameters import check_parameters
from .workflow.notebook.prepared import Prepared, some_rows
from .workflow.notebook.projection import fit_projection
from .workflow.notebook.stage import Stage, say
from .workflow.report import diagnoses, display, gaps, publishing
from .workflow.report.display import plain
from .workflow.report.page import Report

__all__ = [
    "REFERENCE",
    "STRATEGIES",
    "Prepared",
    "Records",
    "Report",
    "Stage",
    "charts",
    "check_parameters",
    "clamped_ais",
    "densities",
    "diagnoses",
    "diagrams",
    "display",
    "fit_linear_probe",
    "fit_projection",
    "gaps",
    "match_moments",
    "paper",
    "plain",
    "plots",
    "publishing",
    "rbm_scores",
    "real_inputs",
    "say",
    "schema",
    "shifts",
    "slowest",
    "small_tasks",
    "some_rows",
    "standalone",
    "svm",
    "timing",
    "visible_probabilities",
]
