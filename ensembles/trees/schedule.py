"""How many rounds to boost. Rounds run in batches that follow from counted work, never from the clock."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ensembles.arrays import Floats, Matrix
from ensembles.context import Context, map_threads
from ensembles.dataset import Dataset
from ensembles.journal import Checkpoint, name_of
from ensembles.splits import Split
from ensembles.stored import Stored
from ensembles.trees.booster import Booster
from ensembles.trees.saved import SavedBooster

# Short enough to cancel promptly and to keep a time limit.
_WORK_PER_BATCH = 60e6
# Each stride of rounds must lower the loss by this share, or it is not worth serving.
_WORTHWHILE = 1e-4


class _Progress(Stored):
    boosters: list[SavedBooster]
    best_round: int = 0
    best_loss: float = math.inf
    best_scores: tuple[Matrix, ...] = ()


def boost(booster: Booster, n_rounds: int, context: Context) -> None:
    checkpoint, _ = _resume([booster], n_rounds, context)
    while booster.n_rounds < n_rounds and not (booster.n_rounds and context.out_of_time()):
        # The first batches are short, so that a team soon notices a busy machine.
        batch = min(_longest_batch(booster), 4 * booster.n_rounds + 2, n_rounds - booster.n_rounds)
        booster.advance(batch, context.threads)
        checkpoint.offer(lambda: _Progress(boosters=[booster.saved()]))
        context.report(booster.n_rounds / n_rounds)


def boost_until_no_better(
    boosters: Sequence[Booster], data: Dataset, splits: Sequence[Split], limit: int, context: Context
) -> tuple[int, list[Floats]]:
    """The best number of rounds, and each split's held-out scores there.

    The splits advance in step and are judged together: one fold's own curve is mostly noise on a small table.
    """
    settings = boosters[0].settings
    tested = np.concatenate([split.test for split in splits])
    # Squared errors of a huge target would overflow.
    scale = boosters[0].scale
    target, weights = data.target[tested] / scale, data.weights[tested]
    lanes = min(context.threads, len(boosters))
    stride = math.ceil(0.4 / settings.learning_rate)
    checkpoint, resumed = _resume(boosters, limit, context)
    done, best_round, best_loss = boosters[0].n_rounds, resumed.best_round, resumed.best_loss
    best_scores = list(resumed.best_scores)

    def progress() -> _Progress:
        saved = [booster.saved() for booster in boosters]
        return _Progress(
            boosters=saved, best_round=best_round, best_loss=best_loss, best_scores=tuple(best_scores)
        )

    while done < limit and done - best_round < 4 * stride + best_round // 6:
        if done and context.out_of_time():
            break
        batch = min(_longest_batch(boosters[0]), max(min(stride, done + 1), done // 16), limit - done)
        map_threads(
            partial(Booster.advance, n_rounds=batch, threads=context.threads // lanes), boosters, lanes
        )
        done += batch
        scores = [booster.scores(split.test) for booster, split in zip(boosters, splits, strict=True)]
        loss = float(
            np.average(settings.loss.of_rows(target, np.concatenate(scores) / scale), weights=weights)
        )
        if not best_scores or loss < best_loss - _WORTHWHILE * abs(best_loss) * (done - best_round) / stride:
            best_round, best_loss, best_scores = done, loss, scores
        checkpoint.offer(progress)
        context.report(max(done / limit, done / (done + 20 * stride)))
    context.report(1.0)
    return best_round, best_scores


def _resume(
    boosters: Sequence[Booster], n_rounds: int, context: Context
) -> tuple[Checkpoint[_Progress], _Progress]:
    """Bring the boosters to where an earlier run of the job left them."""
    journal = context.journal_for(n_rounds * sum(booster.round_work for booster in boosters))
    inputs = (array for booster in boosters for array in booster.inputs)
    checkpoint = Checkpoint(journal, lambda: name_of(context.path, inputs), _Progress)
    progress = checkpoint.latest() or _Progress(boosters=[])
    for booster, saved in zip(boosters, progress.boosters, strict=False):
        booster.resume(saved)
    return checkpoint, progress


def _longest_batch(booster: Booster) -> int:
    return max(int(_WORK_PER_BATCH / booster.round_work), 1)
