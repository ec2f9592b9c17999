"""Whether more members would help.

With member errors εᵢ, let v be the mean of E[εᵢ²] and c the mean of E[εᵢεⱼ] over i ≠ j. An equal average of k
members has the squared error v/k + (k − 1)c/k, which never falls below c.
"""

import timeit
from collections.abc import Iterator

import numpy as np

from ensembles import archive
from ensembles.analysis.evaluation import Finding
from ensembles.analysis.exams import LOSS_NAMES, Exam, count_rows, shares_of_rows
from ensembles.arrays import Floats, Integers
from ensembles.dataset import Task
from ensembles.methods.adaboost import Boosted
from ensembles.methods.gradient_boosting import BoostedTrees
from ensembles.methods.tree import Forest
from ensembles.model import Committee, Ensemble, Model
from ensembles.trees.losses import outputs_from_scores

_MAX_MEMBER_OUTPUTS = 5_000_000
_MAX_LISTED_MEMBERS = 16
_CURVE_POINTS = 25
_WORTHWHILE_GAIN, _LARGE_GAIN = 0.01, 0.05
_UNEQUAL = " That holds for an equal average, whereas this model weights its members."


class SizeCurve(Finding):
    """The error of the first so many members, or rounds of boosting."""

    metric: str
    sizes: list[int]
    errors: list[float]
    advice: str


class Members(Finding):
    count: int
    metric: str
    rows: int
    v: float
    """A single member's error, on average."""
    c: float
    """The mean product of two members' errors: the error that is left with infinitely many."""
    c_over_v: float
    correlation: float
    """Of two members' errors, on average."""
    equal_average: float
    """The error of the equal average of all members."""
    sizes: list[int]
    expected_errors: list[float]
    """v/k + (k − 1)c/k for each k in `sizes`, which go beyond `count`."""
    errors: list[float] | None
    """Each member's own, for up to 16."""
    member_bytes: int
    member_microseconds: float
    """For one row of a batch, on average."""
    advice: str


def members_of(exams: list[Exam], published: Model) -> Members | None:
    """None unless the members are fitted independently and averaged."""
    if not isinstance(published, Forest | Committee) or len(published.weights) < 2:
        return None
    exams = _comparable(exams)
    if not isinstance(exams[0].model, Forest | Committee) or (k := _size(exams[0].model)) < 2:
        return None
    errors = np.concatenate([exam.errors(exam.model.member_outputs(exam.matrix)) for exam in exams])
    shares = shares_of_rows(exams)
    own = np.einsum("i,imk,imk->m", shares, errors, errors)
    v, together = float(own.mean()), float(shares @ np.square(errors.mean(axis=1)).sum(axis=1))
    c, count = (k * together - v) / (k - 1), len(published.weights)
    sizes = np.union1d(_sizes_up_to(4 * count), [count])
    rows = exams[0].matrix
    seconds = min(timeit.repeat(lambda: published.predict(rows), number=1, repeat=2))
    return Members(
        count=count,
        metric=LOSS_NAMES[exams[0].task],
        rows=count_rows(exams),
        v=v,
        c=c,
        c_over_v=c / v if v else 1.0,
        correlation=_mean_correlation(errors, shares),
        equal_average=together,
        sizes=sizes.tolist(),
        expected_errors=(c + (v - c) / sizes).tolist(),
        errors=own.tolist() if k == count <= _MAX_LISTED_MEMBERS else None,
        member_bytes=len(archive.pack(published)) // count,
        member_microseconds=1e6 * seconds / len(rows) / count,
        advice=_advice_on_members(v, max(c, 0.0), count) + (_UNEQUAL if np.ptp(published.weights) else ""),
    )


def _mean_correlation(errors: Floats, shares: Floats) -> float:
    """The variance of a sum of standardised errors is their count plus all their correlations."""
    centred = errors - np.einsum("i,imk->mk", shares, errors)
    spreads = np.sqrt(np.einsum("i,imk,imk->m", shares, centred, centred))
    varying = spreads > 0
    if (k := int(varying.sum())) < 2:
        return 1.0
    total = np.einsum("imk,m->ik", centred[:, varying], 1 / spreads[varying])
    return float((shares @ np.square(total).sum(axis=1) - k) / (k * (k - 1)))


def _advice_on_members(v: float, c: float, count: int) -> str:
    now = c + (v - c) / count
    gain = 1 - c / now if now else 0.0
    if gain >= _WORTHWHILE_GAIN:
        degree = "" if gain >= _LARGE_GAIN else " a little"
        return (
            f"More members would help{degree}: twice as many like these would lower the error by "
            f"{gain / 2:.1%}, and no number of them by more than {gain:.1%}."
        )
    enough = max(int(np.ceil((v - c) / (c * _WORTHWHILE_GAIN))), 1) if c else 1
    fewer = f" {enough} would come within 1% of that limit." if enough < count else ""
    return f"More members would not help: no number of them lowers the error by more than {gain:.1%}.{fewer}"


def size_curve(exams: list[Exam]) -> SizeCurve | None:
    if _size(exams[0].model) < 2:
        return None
    exams = _comparable(exams)
    model, task = exams[0].model, exams[0].task
    count = _size(model)
    sizes = np.union1d(_sizes_up_to(count), [count // 2])
    # The shares of AdaBoost's vote are no probabilities.
    counts_mistakes = isinstance(model, Boosted) and task is Task.CLASSIFICATION

    def losses(exam: Exam, outputs: Floats) -> Floats:
        if counts_mistakes:
            return np.asarray(outputs.argmax(axis=1) != exam.target, np.float64)
        return np.asarray(np.square(exam.errors(outputs)).sum(axis=1))

    by_row = np.hstack([[losses(exam, outputs) for outputs in _staged(exam, sizes)] for exam in exams])
    shares = shares_of_rows(exams)
    errors, halfway = by_row @ shares, int(np.searchsorted(sizes, count // 2))
    gains = by_row[halfway] - by_row[-1]
    noise = 2 * float(np.linalg.norm(shares * (gains - shares @ gains)))
    return SizeCurve(
        metric="error_rate" if counts_mistakes else LOSS_NAMES[task],
        sizes=sizes.tolist(),
        errors=errors.tolist(),
        advice=_advice_on_curve(errors[halfway], errors[-1], noise),
    )


def _advice_on_curve(halfway: float, final: float, noise: float) -> str:
    if abs(halfway - final) <= max(noise, _WORTHWHILE_GAIN * halfway):
        return "The second half of the members made no clear difference, so more are unlikely to help."
    if final < halfway:
        return (
            f"The second half of the members lowered the error by {1 - final / halfway:.1%}: more may help."
        )
    return "The second half of the members raised the error, so fewer would do better."


def _staged(exam: Exam, sizes: Integers) -> Iterator[Floats]:
    model = exam.model
    if isinstance(model, BoostedTrees):
        rounds = np.arange(model.grove.n_trees) * _size(model) // model.grove.n_trees
        for size in sizes:
            scores = model.start + model.grove.total(exam.matrix, (rounds < size).astype(np.float64))
            yield outputs_from_scores(scores, model.link)
        return
    assert isinstance(model, Ensemble)
    outputs = model.member_outputs(exam.matrix)
    if isinstance(model, Boosted) and model.n_classes:
        outputs = np.equal.outer(outputs.argmax(axis=2), np.arange(model.n_classes)).astype(np.float64)
    for size in sizes:
        first, weights = outputs[:, :size], model.weights[:size]
        weights = weights if weights.any() else np.ones(size)
        if isinstance(model, Boosted) and not model.n_classes:
            yield np.quantile(first, 0.5, axis=1, weights=weights, method="inverted_cdf")
        else:
            yield np.einsum("imk,m->ik", first, weights / weights.sum())


def _size(model: Model) -> int:
    if isinstance(model, BoostedTrees):
        return int(model.grove.n_trees * model.grove.values.shape[1] // model.grove.n_outputs)
    return len(model.weights) if isinstance(model, Forest | Committee | Boosted) else 0


def _sizes_up_to(count: int) -> Integers:
    return np.unique(np.geomspace(1, count, _CURVE_POINTS).round().astype(np.int64))


def _comparable(exams: list[Exam]) -> list[Exam]:
    """Those with as many members as the first, on few enough rows to hold every member's outputs."""
    first = exams[0]
    count, n_outputs = max(_size(first.model), 1), first.model.predict(first.matrix[:1]).shape[1]
    alike = [exam for exam in exams if _size(exam.model) == _size(first.model)]
    return [exam.thinned(_MAX_MEMBER_OUTPUTS / (count * n_outputs * len(alike))) for exam in alike]
