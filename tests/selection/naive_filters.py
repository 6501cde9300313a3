"""The filters straight from their definitions. Columns are lists; ties go to the earlier one."""

import math
from collections import Counter
from itertools import combinations


def entropy(*columns):
    n = len(columns[0])
    return -sum(c / n * math.log(c / n) for c in Counter(zip(*columns, strict=True)).values())


def mi(a, b):
    return entropy(a) + entropy(b) - entropy(a, b)


def su(a, b):
    return 2 * mi(a, b) / (entropy(a) + entropy(b))


def synergy(a, b, y):
    return mi(list(zip(a, b, strict=True)), y) - mi(a, y) - mi(b, y)


def greedy(x, k, score, floor=-math.inf):
    chosen = {}
    while len(chosen) < min(k, len(x)):
        scores = {j: score(j, list(chosen)) for j in x if j not in chosen}
        best = max(scores, key=lambda j: round(scores[j], 11))
        if scores[best] <= floor:
            break
        chosen[best] = scores[best]
    return chosen


def iwfs(x, y, k):
    def weight(i, j):
        return 1 + synergy(x[i], x[j], y) / (entropy(x[i]) + entropy(x[j]))

    return greedy(x, k, lambda j, s: (1 + su(x[j], y)) * math.prod(weight(i, j) for i in s))


def cmim(x, y, k):
    return greedy(x, k, lambda j, s: mi(x[j], y) + min([0, *(synergy(x[i], x[j], y) for i in s)]))


def spfs(x, y, k):
    def score(j, chosen):
        own, total = su(x[j], y), 0
        for i in chosen:
            three_way = -synergy(x[i], x[j], y)
            if three_way < 0:
                return 0
            total += math.sqrt(own) * (three_way / su(x[i], x[j]) - three_way / own)
        return total if chosen else own

    return greedy(x, k, score, floor=0)


def spfs_stopped(x, y, k_stale):
    order, ratios, stale = list(spfs(x, y, len(x))), {}, 0
    for size in range(2, len(order) + 1):
        joint = list(zip(*(x[j] for j in order[:size]), strict=True))
        ratios[size] = mi(joint, y) / entropy(joint)
        stale += size > 2 and ratios[size] <= ratios[size - 1]
        if stale > k_stale:
            break
    return order[: max(list(ratios)[-k_stale - 1 :], key=ratios.get, default=1)]


def fcbf(x, y):
    listed = sorted((j for j in x if su(x[j], y) > 1e-12), key=lambda j: -su(x[j], y))
    kept = []
    while listed:
        kept.append(i := listed.pop(0))
        listed = [j for j in listed if su(x[i], x[j]) < su(x[j], y)]
    return kept


def merit(x, y, subset):
    shared = sum(su(x[i], x[j]) for i, j in combinations(subset, 2))
    return sum(su(x[j], y) for j in subset) / math.sqrt(len(subset) + 2 * shared or 1)


def consistency(x, y, subset):
    cells = {}
    for row, label in enumerate(y):
        cells.setdefault(tuple(x[j][row] for j in subset), Counter())[label] += 1
    return sum(max(cell.values()) for cell in cells.values()) / len(y)


def best_first(x, y, measure):
    best, waiting, stale = (), [()], 0
    values = {frozenset(): measure(x, y, ())}

    def value(subset):
        return round(values[frozenset(subset)], 12)

    while waiting and stale < 5:
        waiting.remove(head := max(waiting, key=value))
        stale += 1
        for child in [(*head, j) for j in x if j not in head]:
            if frozenset(child) not in values:
                values[frozenset(child)] = measure(x, y, child)
                waiting.append(child)
                if value(child) > value(best):
                    best, stale = child, 0
    return list(best)


def cfs(x, y):
    chosen = best_first(x, y, merit)
    for j in sorted(x, key=lambda j: -su(x[j], y)):
        if j not in chosen and all(su(x[i], x[j]) < su(x[j], y) for i in chosen):
            chosen.append(j)
    return chosen


def relieff(x, y, neighbors):
    rows, totals, n = list(zip(*x.values(), strict=True)), Counter(y), len(y)
    weights = dict.fromkeys(x, 0)
    for a, row in enumerate(rows):
        for label in totals:
            others = [rows[b] for b in range(n) if b != a and y[b] == label]
            distances = [sum(u != v for u, v in zip(row, o, strict=True)) for o in others]
            nearest = sorted(distances)[:neighbors]
            sign = -1 if label == y[a] else totals[label] / (n - totals[y[a]])
            for other, distance in zip(others, distances, strict=True):
                share = nearest.count(distance) / distances.count(distance)
                for j, u, v in zip(x, row, other, strict=True):
                    weights[j] += sign * share * (u != v) / max(len(nearest), 1) / n
    return weights
