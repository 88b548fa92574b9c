"""A simple entity tagger that gives its n best taggings: an averaged perceptron over B/I/O tags."""

import functools
import random
import zlib

import numpy as np

N_FEATURES = 1 << 18


@functools.cache
def _features(words: tuple[str, ...], tags: tuple[str, ...]) -> np.ndarray:
    """For each word, the hashed numbers of what is seen in a window around it."""
    lower, tags = ["^", *(word.lower() for word in words), "$"], ["^", *tags, "$"]
    rows = [
        [
            *(f"word{offset}={lower[i + offset]}" for offset in (-1, 0, 1)),
            *(f"tag{offset}={tags[i + offset]}" for offset in (-1, 0, 1)),
            *(f"tags{offset}={tags[i + offset]} {tags[i]}" for offset in (-1, 1)),
            f"ends={lower[i][-3:]}",
            f"shape={word[0].isupper(), word.isupper(), word[0].isdigit()}",
        ]
        for i, word in enumerate(words, 1)
    ]
    return np.array([[zlib.crc32(name.encode()) % N_FEATURES for name in row] for row in rows])


class Tagger:
    """Tag 0 is outside any span. Tag 2k + 1 begins a span of kind k, and 2k + 2 continues it."""

    def __init__(self, kinds, examples, epochs=4):
        """Learn from (sentence, set of (start, stop, kind)) examples."""
        self.kinds = kinds
        n = 2 * len(kinds) + 1
        self._barred = np.zeros((n, n))
        for inside in range(2, n, 2):
            self._barred[:, inside] = -np.inf
            self._barred[[inside - 1, inside], inside] = 0.0
        # The rows after the features' hold the transitions from each tag.
        self._weights, timed = np.zeros((2, N_FEATURES + n, n))
        stream = [
            e for i in range(epochs) for e in random.Random(i).sample(examples, len(examples))
        ]
        for step, (sentence, spans) in enumerate(stream):
            features = _features(tuple(sentence.words), tuple(sentence.tags))
            truth = np.zeros(len(features), int)
            for start, stop, kind in spans:
                truth[start:stop] = 2 * kinds.index(kind) + 2
                truth[start] -= 1
            for tags, sign in ((truth, 1.0), (self._best_path(features), -1.0)):
                rows = np.column_stack([features, N_FEATURES + np.r_[0, tags[:-1]]])
                np.add.at(self._weights, (rows, tags[:, None]), sign)
                np.add.at(timed, (rows, tags[:, None]), sign * step)
        self._weights -= timed / len(stream)

    def _scores(self, features):
        return self._weights[features].sum(axis=1), self._weights[N_FEATURES:] + self._barred

    def _best_path(self, features):
        emissions, moves = self._scores(features)
        best = [moves[0] + emissions[0]]
        for emission in emissions[1:]:
            best.append((best[-1][:, None] + moves).max(axis=0) + emission)
        path = [best.pop().argmax()]
        while best:
            path.append((best.pop() + moves[:, path[-1]]).argmax())
        return np.array(path[::-1])

    def n_best(self, sentence, n):
        """Up to n (score, spans), best first. Viterbi, keeping n paths into each tag."""
        emissions, moves = self._scores(_features(tuple(sentence.words), tuple(sentence.tags)))
        scores, pointers = np.full((len(moves), n), -np.inf), []
        scores[0, 0] = 0.0
        for emission in emissions:
            extended = (moves.T[:, :, None] + scores).reshape(len(moves), -1)
            pointers.append(np.argsort(-extended, axis=1, kind="stable")[:, :n])
            scores = np.take_along_axis(extended, pointers[-1], axis=1) + emission[:, None]
        found = []
        for state in np.argsort(-scores.ravel(), kind="stable")[:n]:
            score, tags = scores.flat[state], []
            for back in reversed(pointers):
                tags.insert(0, state // n)
                state = back.flat[state]
            if np.isfinite(score):
                found.append((float(score), self._spans(tags)))
        return found

    def _spans(self, tags):
        spans = []
        for i, tag in enumerate(tags):
            if tag % 2:
                spans.append([i, i + 1, self.kinds[tag // 2]])
            elif tag:
                spans[-1][1] += 1
        return set(map(tuple, spans))
