"""The MFRec-1 update against plain dense NumPy and PyTorch."""

from dbmlib.learning.training import JointLearner

from .agreement import require_close, share_random_draws
from .baselines import DenseUpdate
from .subjects import make_joint_learner
from .timing import OURS, OURS_16_BITS, print_comparison, time_interleaved
from .toolkits import Kit, NumpyKit, TorchKit

STEPS = {"mnist": 10, "letters": 2, "norb": 1}  # in a turn


def make_verified_baseline(learner: JointLearner, kit: Kit) -> DenseUpdate:
    """A dense twin of ``learner``, once it has taken the same step from the same state."""
    learner.step(1)  # so that there is a velocity for the momentum to act on
    dense, backend = DenseUpdate(learner, kit), learner.backend
    with share_random_draws(backend, learner.state.stream, kit):
        learner.step(0)
        dense.update(kit.array(learner.x[backend.to_host(learner.batches.get_rows(0))]))
    ours = DenseUpdate(learner, NumpyKit())
    for name, velocity in ours.velocities.items():
        require_close(f"velocity of {name}", kit.to_host(dense.velocities[name]), velocity)
        require_close(name, kit.to_host(dense.parameters[name]), ours.parameters[name])
    return dense


def run(rounds: int) -> None:
    from dbmlib.backend.cpu import NumbaBackend  # the GPU's section needs no Numba

    from .limits import print_limit

    for name, steps in STEPS.items():
        backend = NumbaBackend(threads=1)
        learner = make_joint_learner(backend, name)
        contenders = {
            OURS: learner.step,
            OURS_16_BITS: make_joint_learner(backend.with_16_bit_products(), name).step,
            **{k.name: make_verified_baseline(learner, k).step for k in (NumpyKit(), TorchKit())},
        }
        times = time_interleaved(contenders, -(-rounds // 3) if steps == 1 else rounds, steps)
        size = "-".join(map(str, learner.start.units))
        peer = print_comparison(f"MFRec-1 update: {size}, a batch of 100, 5 Gibbs sweeps", times)
        means = ", ".join(f"{layer.mean():.0%}" for layer in learner.state.chains)
        print(
            f"Given our random numbers, both peers take our step. Units on in the chains: {means}."
        )
        print_limit(learner.step, steps, peer)
