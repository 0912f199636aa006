"""Deep Boltzmann machines, after Salakhutdinov and Larochelle (AISTATS 2010).

The names here are the public interface. The modules behind them may change.
"""

from .classification.class_rbm import train_class_rbm
from .classification.finetuning import fine_tune
from .datasets import load_dataset, load_file
from .diagnosis.measuring import diagnose
from .inference.anomalies import score_anomalies
from .inference.missing import fill_in
from .inference.sampling import sample
from .inference.variational import lower_bound, mean_field
from .learning.belief_net import DeepBeliefNet
from .learning.epk import train_ep
from .learning.gated import train_gated_rbm
from .learning.gaussian import GaussianRBM, train_gaussian_rbm
from .learning.pretraining import pretrain, train_dbn
from .learning.rbm import train_rbm
from .learning.training import train
from .likelihood.annealing import ais
from .likelihood.clamped import log_likelihood
from .likelihood.exact import exact_log_z
from .likelihood.reverse_annealing import reverse_ais
from .loading import load
from .model.dbm import DBM

__all__ = [
    "DBM",
    "DeepBeliefNet",
    "GaussianRBM",
    "ais",
    "diagnose",
    "exact_log_z",
    "fill_in",
    "fine_tune",
    "load",
    "load_dataset",
    "load_file",
    "log_likelihood",
    "lower_bound",
    "mean_field",
    "pretrain",
    "reverse_ais",
    "sample",
    "score_anomalies",
    "train",
    "train_class_rbm",
    "train_dbn",
    "train_ep",
    "train_gated_rbm",
    "train_gaussian_rbm",
    "train_rbm",
]
