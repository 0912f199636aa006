"""The fields that several learners' settings records share. Each record gives its own default."""

from typing import Annotated, Any

from numpy.typing import ArrayLike

from ..backend import BackendChoice
from ..support import checks
from ..support.atomic import PathLike
from ..support.settings import Argument, Auto, Setting, count, flag, fraction, nonnegative, positive
from ..units import type_inference
from . import augmentation, history

CHOSEN = " None chooses it from the data."
RATE = "The learning rate at the first update."
LAST_RATE = "The learning rate at the last update, which is reached geometrically."
DECAY = "The weight decay: each update shrinks the weights by the learning rate times ``decay``."
MOMENTUM = "The fraction of the previous step that each update keeps."
INITIAL_SD = "The standard deviation of the random initial weights."
MONITOR = (
    "``monitor(epoch, model)`` is called after each epoch, and is not timed. The named numbers that"
    " it returns are added to the history, and raising ``StopIteration`` ends the run."
)


def _check_target(name: str, value: Any) -> float:
    return checks.validate_positive(name, checks.validate_range(name, value, below=1))


Hidden = Annotated[int, count("The number of hidden units.")]
Epochs = Annotated[int | Auto, count("The number of passes over the cases." + CHOSEN, 0)]
Seed = Annotated[int, count("The random seed. The same seed and back end give the same bits.", 0)]
BatchSize = Annotated[int, count("The number of cases in each update.")]
Chains = Annotated[
    int | Auto,
    count("The number of persistent Gibbs chains. None takes 20 if they are tempered, else 100."),
]
ClusterCount = Annotated[
    int,
    count(
        "The maximum number of k-means clusters of the cases toward which tempered chains are"
        " heated. 0 heats them toward the mean of all the cases.",
        0,
        absent=0,
    ),
]
Rate = Annotated[float | Auto, positive(RATE + CHOSEN)]
LastRate = Annotated[
    float | Auto,
    positive(LAST_RATE + " None takes a fraction of ``rate``, usually 1/100 or 1/200."),
]
ConstantFraction = Annotated[
    float | Auto,
    fraction(
        "The fraction of the updates that keep the first ``rate``, before it falls. None takes 0.5"
        " if the chains are tempered, else 0.",
        absent=0.0,
    ),
]
Decay = Annotated[float | Auto, nonnegative(DECAY + CHOSEN)]
Momentum = Annotated[
    float | Auto, fraction(MOMENTUM + " None takes 0.9, or 0.5 with Gaussian columns.")
]
EarlyMomentum = Annotated[float, fraction("The momentum during the first ``early_epochs``.")]
EarlyEpochs = Annotated[int, count("The number of epochs that use ``early_momentum``.", 0)]
Centered = Annotated[
    bool | Auto,
    flag(
        "Whether the gradient measures each unit from its mean, which learns far faster. None is"
        " True, except where the paper's settings are chosen for data like MNIST.",
        absent=False,
    ),
]
AverageEpochs = Annotated[
    int | Auto,
    count(
        "The number of final epochs over which the returned parameters are averaged. None takes a"
        " quarter of those in which the rate falls, or 0 with the paper's settings for data like"
        " MNIST.",
        0,
        absent=0,
    ),
]
SparsityTarget = Annotated[
    float,
    Setting(
        "float",
        "The mean activity toward which ``sparsity_cost`` moves each hidden unit.",
        _check_target,
    ),
]
SparsityCost = Annotated[
    float, nonnegative("The weight of the sparsity penalty in the gradient; 0 disables it.")
]
BaseRateBiases = Annotated[
    bool,
    flag(
        "Whether to initialize the biases so that the inputs start at their means in x, and the"
        " hidden units at ``sparsity_target``."
    ),
]
Kinds = Annotated[
    type_inference.Kinds,
    Argument(
        "str, sequence, mapping",
        'The type of each column; None takes bits. "auto" reads a table, in which text is'
        " categorical, 0s and 1s are bits, other numbers are Gaussian, and NaN is a missing value."
        " docs/own-data.md has the other forms.",
    ),
]
Known = Annotated[
    ArrayLike | None,
    Argument(
        "bool array (cases, inputs) or (inputs,)",
        "False where an input is missing at random; x may be NaN there. None masks nothing.",
    ),
]
Valid = Annotated[
    ArrayLike | None,
    Argument(
        "array (cases, inputs)",
        "Validation cases for early stopping: the run ends once their likelihood has peaked, and"
        " returns the model that scored best. None runs every epoch.",
    ),
]
Augmentation = Annotated[
    augmentation.AugmentationArgument,
    Argument(
        "array (versions, cases, inputs), pair",
        "Versions of the cases, such as x and shifted copies of it, from which each epoch draws one"
        " for each case. For a learner of bits, a pair ``(versions, GaussianRBM)`` holds that"
        " layer's inputs, and each batch is encoded on demand. None learns from x itself.",
    ),
]
Monitor = Annotated[history.Monitor | None, Argument("callable", MONITOR)]
Checkpoint = Annotated[
    PathLike | None,
    Argument(
        "path",
        "A file from which the same call resumes after an interruption. It also supplies the"
        " settings that the call omits. None saves no checkpoint.",
    ),
]
Backend = Annotated[
    BackendChoice,
    Argument(
        '{"cupy", "numba", "numpy"}',
        "The back end to use. None takes ``DBMLIB_BACKEND``, or else the fastest that works.",
    ),
]
