"""Slow, obvious versions of the selection measures."""

import itertools
import math
from collections import Counter, defaultdict

import numpy as np


def entropy(*columns):
    if not columns:
        return 0.0
    counts = np.array(list(Counter(zip(*columns, strict=True)).values()))
    return float(-(counts / counts.sum() * np.log2(counts / counts.sum())).sum())


def information(left, right):
    """Between two lists of columns, each taken jointly."""
    return entropy(*left) + entropy(*right) - entropy(*left, *right)


def blocks(columns, labels):
    by_key = defaultdict(list)
    for *key, label in zip(*columns, labels, strict=True):
        by_key[tuple(key)].append(label)
    return [Counter(members) for members in by_key.values()]


def filter_fitness(name, columns, labels, weight=0.9, purity=0.8):
    columns = list(columns)
    if name == "mutual_information":
        relevance = sum(information([column], [labels]) for column in columns)
        redundancy = sum(information([a], [b]) for a, b in itertools.combinations(columns, 2))
        return weight * relevance - (1 - weight) * redundancy
    if name == "group_entropy":
        shared = [information([c], columns[:i] + columns[i + 1 :]) for i, c in enumerate(columns)]
        return weight * information(columns, [labels]) - (1 - weight) * np.mean(shared)
    found = blocks(columns, labels)
    if name == "consistency":
        return sum(max(block.values()) for block in found) / len(labels)
    required = 1 if name == "rough_set" else purity
    pure = sum(b.total() for b in found if max(b.values()) / b.total() >= required - 1e-12)
    few_blocks = 1 / len(found) if name == "probabilistic_rough_set" and len(found) > 1 else 0
    return pure / len(labels) + few_blocks


def mdl_cuts(values, labels):
    """Fayyad and Irani's cut points, by recursion."""
    distinct, n = np.unique(values), len(values)
    if len(distinct) < 2:
        return []

    def remaining(cut):
        return sum(side.sum() * entropy(labels[side]) for side in (values < cut, values > cut)) / n

    cut = min((distinct[1:] + distinct[:-1]) / 2, key=lambda cut: round(remaining(cut), 10))
    sides = values < cut, values > cut
    weighted = [len(set(part)) * entropy(part) for part in (labels, *(labels[s] for s in sides))]
    cost = math.log2(n - 1) + math.log2(3 ** len(set(labels)) - 2) - weighted[0] + sum(weighted[1:])
    if entropy(labels) - remaining(cut) <= max(cost / n, 1e-12):
        return []
    left, right = (mdl_cuts(values[side], labels[side]) for side in sides)
    return [*left, cut, *right]


def relief_weights(X, y, k):
    X = (X - X.min(axis=0)) / np.ptp(X, axis=0)
    weights = np.zeros(X.shape[1])
    for row, own in enumerate(y):
        differences = np.abs(X - X[row])
        order = np.argsort(differences.sum(axis=1), kind="stable")
        for label in set(y):
            if nearest := [other for other in order if other != row and y[other] == label][:k]:
                share = -1 if label == own else np.mean(y == label) / np.mean(y != own)
                weights += share * differences[nearest].mean(axis=0)
    return weights / len(y)


def knn_accuracy_earliest_first(X, y, splits, k):
    scores = []
    for train, test in splits:
        distances = ((X[test, None] - X[train]) ** 2).sum(axis=2)
        votes = y[train][np.argsort(distances, axis=1, kind="stable")[:, :k]]
        scores.append(np.mean([np.bincount(row).argmax() for row in votes] == y[test]))
    return np.mean(scores)


def knn_accuracy_with_ties(X, y, splits, k):
    """Every row as near as the k-th votes."""
    scores = []
    for train, test in splits:
        distances = ((X[test, None] - X[train]) ** 2).sum(axis=2)
        voters = distances <= np.sort(distances, axis=1)[:, k - 1, None]
        scores.append(np.mean([np.bincount(y[train][row]).argmax() for row in voters] == y[test]))
    return np.mean(scores)


def front_of(points):
    return {p for p in points if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)}
