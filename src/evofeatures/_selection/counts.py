"""Raw sequencing counts: recognising them, and taking each sample's depth out of them.

Arrays of counts are (genes, samples). A sample's depth multiplies all of its counts.
"""

import numpy as np
from scipy import special, stats

PSEUDOCOUNT = 0.5  # Added before a logarithm.
_EXPRESSED = 5.0  # The mean count from which a gene says something of depth.
_FEWEST_GENES, _LEAST_COUNT_SHARE, _LEAST_DEPTH = 50, 0.9, 1000
_MOST_DISPERSION, _MOST_AT_ONE_MAXIMUM, _MOST_ZEROS_FOR_A_ONE = 2.0, 0.25, 30
_MOST_GENES_FOR_DEPTH, _N_REFERENCES = 2000, 30
_BLOCK_CELLS = 2**19


def are_counts(columns: np.ndarray) -> np.ndarray:
    """Whether each column holds only whole numbers, none of them negative."""
    found = ((columns[:, :20] % 1 == 0) & (columns[:, :20] >= 0)).all(axis=1)
    rest = columns[found]
    found[found] = ((rest == np.rint(rest)) & (rest >= 0) & (rest < 2**53)).all(axis=1)
    return found


def looks_sequenced(columns: np.ndarray) -> bool:
    """Whether nearly all columns are counts that vary as reads do, and rise and fall together.

    Ratings, genotypes and pixels are whole numbers too, but vary less than a Poisson count or
    share a ceiling. Intensities vary much more, or jump from zero with no small values between.
    """
    is_count = are_counts(columns)
    if is_count.sum() < max(_FEWEST_GENES, _LEAST_COUNT_SHARE * len(columns)):
        return False
    counts = columns[is_count]
    expressed = counts[counts.mean(axis=1) >= _EXPRESSED]
    if len(expressed) < _FEWEST_GENES / 2 or np.median(counts.sum(axis=0)) < _LEAST_DEPTH:
        return False
    if (counts == 0).sum() > _MOST_ZEROS_FOR_A_ONE * (counts == 1).sum() + counts.size / 100:
        return False
    at_one_maximum = np.unique(expressed.max(axis=1), return_counts=True)[1].max()
    depths = size_factors(counts)
    means, dispersions = _negative_binomial(expressed, depths)
    if at_one_maximum > _MOST_AT_ONE_MAXIMUM * len(expressed):
        return False
    if not np.median(dispersions * means) >= -0.1 or np.median(dispersions) > _MOST_DISPERSION:
        return False
    # A shared depth makes the totals of any two halves of the genes agree.
    halves = np.array_split(np.log1p(expressed[np.argsort(means, kind="stable")]), 2)
    agreement = stats.spearmanr(*(half.mean(axis=0) for half in halves), alternative="greater")
    return bool(agreement.pvalue < 0.001)


def size_factors(counts: np.ndarray) -> np.ndarray:
    """Each sample's depth, with a geometric mean of 1, which a few changed genes do not move.

    It is the median ratio of a sample's counts to the genes' means, where most are above zero.
    Sparser counts have only their totals to go by.
    """
    depths = np.maximum(counts.sum(axis=0), 1.0)
    means = counts.mean(axis=1)
    usable = np.flatnonzero((means >= _EXPRESSED) & ((counts > 0).mean(axis=1) >= 0.9))
    if len(usable) >= _FEWEST_GENES / 2:
        usable = usable[np.argsort(-means[usable], kind="stable")[:_MOST_GENES_FOR_DEPTH]]
        logs = np.log(counts[usable] + PSEUDOCOUNT)
        depths = np.exp(np.median(logs - logs.mean(axis=1, keepdims=True), axis=0))
    return depths / stats.gmean(depths)


def quantile_residuals(
    counts: np.ndarray, depths: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each count as a normal deviate, under its gene's negative binomial at its sample's depth.

    Dividing by depth would leave a shallow sample with more zeros, and so with a mark of its depth.
    A random place within the count's own step of the distribution leaves none.
    """
    residuals, step = np.empty(counts.shape), max(_BLOCK_CELLS // counts.shape[1], 1)
    for start in range(0, len(counts), step):
        block = counts[start : start + step]
        means, dispersions = _negative_binomial(block, depths)
        shapes = 1 / np.maximum(dispersions, 1e-4)[:, None]
        chances = shapes / (shapes + np.maximum(means, 1e-9)[:, None] * depths)
        below = stats.nbinom.cdf(block, shapes, chances)
        below -= rng.random(block.shape) * stats.nbinom.pmf(block, shapes, chances)
        residuals[start : start + step] = special.ndtri(np.clip(below, 1e-12, 1 - 1e-12))
    return residuals


def reference_genes(counts: np.ndarray, depths: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """A few of the `eligible` genes whose sum follows depth most closely, in ascending order."""
    # Genes of like abundance count alike in a sum, and the most abundant would outweigh the rest.
    by_abundance = eligible[np.argsort(-counts[eligible].mean(axis=1), kind="stable")]
    skipped = len(eligible) // 20
    pool = by_abundance[skipped : skipped + max(len(eligible) // 5, 2 * _N_REFERENCES)]
    scatter = np.log((counts[pool] + PSEUDOCOUNT) / depths).std(axis=1)
    return np.sort(pool[np.argsort(scatter, kind="stable")[:_N_REFERENCES]])


def _negative_binomial(counts: np.ndarray, depths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's mean at depth 1 and its dispersion d, where variance = mean + d*mean**2."""
    means = counts.sum(axis=1) / depths.sum()
    expected = np.maximum(means, 1e-9)[:, None] * depths
    excess = (np.square(counts - expected) - expected) / depths
    return means, excess.sum(axis=1) / (np.square(expected) / depths).sum(axis=1)
