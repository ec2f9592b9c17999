"""How probable a linear model makes its data once its coefficients are integrated out."""

from typing import NamedTuple

import numpy as np

from ensembles.arrays import Floats, Integers
from ensembles.context import Context, row_blocks
from ensembles.dense.glm import Glm
from ensembles.dense.links import softmax
from ensembles.errors import InputError

_MAX_TERMS = 2000
_MAX_CELLS = 1 << 26
# A term with less than this share of its variance left is a combination of those before it.
_COLLINEAR = 1e-10


class Subsets(NamedTuple):
    log_evidence: Floats
    """Against the model with an intercept alone. Bit j of a subset's position says whether it has group j."""
    coefficients: Floats
    """The posterior mean over all the subsets."""


def regression_evidence(
    glm: Glm, groups: Integers, g: float, enumerate_subsets: bool, context: Context
) -> Subsets:
    """Exact, under Zellner's prior: slopes as uncertain as 1/g of the data would leave them.

    `groups` numbers the terms after the intercept from 0; a group enters or leaves as a whole.

    Each subset's Gram matrix is its parent's with one more group swept out, so all 2ᵖ cost little more than
    their number. The way back up averages their coefficients without ever forming them.
    """
    means, gram = _centred_gram(glm, context)
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)
    left = len(groups) + 1 - np.cumsum(sizes) + sizes
    if (
        enumerate_subsets
        and (2.0 ** np.arange(len(sizes)) * left * np.maximum(left, sizes)).max(initial=0) > _MAX_CELLS
    ):
        raise _too_wide("to try all their subsets")
    everything = np.append(order, len(groups))
    grams, ranks, total = gram[np.ix_(everything, everything)][None], np.zeros(1), gram[-1, -1]
    variances, eliminations = iter(np.diag(gram)[order]), []
    for size in sizes:
        swept, swept_ranks, steps = grams, ranks, []
        for _ in range(size):
            pivots, row = swept[:, 0, :1], swept[:, 0, 1:]
            independent = pivots > _COLLINEAR * next(variances) + 1e-12
            steps.append(np.divide(row, pivots, out=np.zeros_like(row), where=independent))
            swept = swept[:, 1:, 1:] - row[:, :, None] * steps[-1][:, None, :]
            swept_ranks = swept_ranks + independent[:, 0]
            context.report(0.0)
        eliminations.append(steps)
        if enumerate_subsets:
            swept, swept_ranks = (
                np.concatenate([grams[:, size:, size:], swept]),
                np.append(ranks, swept_ranks),
            )
        grams, ranks = swept, swept_ranks

    unexplained = np.clip(grams[:, 0, 0] / total, 0, 1) if total else np.ones(len(grams))
    log_evidence = (glm.n - 1 - ranks) / 2 * np.log1p(g) - (glm.n - 1) / 2 * np.log1p(g * unexplained)

    # Each row holds (−β, 1) over the terms below a node, summed over its subsets by their posterior.
    tails = softmax(log_evidence[None])[0].T
    for steps in reversed(eliminations):
        without, tails = tails[: -len(steps[0])], tails[-len(steps[0]) :]
        for step in reversed(steps):
            tails = np.column_stack([-np.einsum("ij,ij->i", step, tails), tails])
        if enumerate_subsets:
            tails[:, len(steps) :] += without
    slopes = np.empty(len(groups))
    slopes[order] = -g / (1 + g) * tails[0, :-1]
    return Subsets(log_evidence, np.append(means[-1] - means[:-1] @ slopes, slopes)[:, None])


def logistic_bic_evidence(glm: Glm, coefficients: Floats, context: Context) -> float:
    """−BIC / 2, for coefficients of greatest likelihood."""
    gram = _centred_gram(glm, context)[1][:-1, :-1]
    rank = np.count_nonzero(np.linalg.eigvalsh(gram) > _COLLINEAR * glm.n)
    loss = glm.counts @ glm.link.judge(glm.terms.times(coefficients), glm.targets)[1]
    return float(-loss - rank * (glm.link.n_classes - 1) / 2 * np.log(glm.n))


def _centred_gram(glm: Glm, context: Context) -> tuple[Floats, Floats]:
    """The means and the centred products of the terms after the intercept, and lastly of the target."""
    if glm.terms.width > _MAX_TERMS:
        raise _too_wide("for their evidence to be computed")
    gram = np.zeros((glm.terms.width + 1,) * 2)
    for block in row_blocks(len(glm.counts), 4096):
        columns = np.column_stack([glm.terms.take(block).written_out(), glm.targets[block, 0]])
        columns *= np.sqrt(glm.counts[block, None])
        gram += columns.T @ columns
        context.report(0.0)
    means = gram[0, 1:] / gram[0, 0]
    return means, gram[1:, 1:] - np.outer(gram[0, 1:], means)


def _too_wide(purpose: str) -> InputError:
    return InputError(
        "too_many_terms",
        f"The columns, with one term for each level of a category, are too many {purpose}. Name fewer in the "
        "member's `columns`, leaving out categories with many levels, or use `committee`.",
    )
