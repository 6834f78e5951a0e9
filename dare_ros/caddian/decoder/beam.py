"""The search: a frame-synchronous Viterbi beam search over paths.

A hold or a gap can end only where the classifier's output changes, so most frames just add to each
path's cost. At a change the paths branch. Paths that no later frame could tell apart are merged,
and those far behind the best are pruned.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from operator import attrgetter, is_not
from typing import NamedTuple

from dare_ros.caddian.decoder.evidence import REST, FrameLabels, ObservationModel, Totals
from dare_ros.caddian.decoder.paths import Hold, Path
from dare_ros.caddian.decoder.settings import DecoderSettings
from dare_ros.caddian.decoder.transitions import Transitions
from dare_ros.caddian.grammar import Grammar


class ScoredPath(NamedTuple):
    """A path, and its cost up to the latest frame."""

    cost: float
    path: Path


class _Boundary(NamedTuple):
    """A recent change in the frames, at which a hold may turn out to have begun."""

    moment: Totals
    gaps: list[Path]  # the paths that were in a gap then
    tried: set[int]  # the symbols that have already been begun there


class Beam:
    """The likeliest paths through one diver's frames. It starts in the garbage state."""

    def __init__(self, grammar: Grammar, settings: DecoderSettings) -> None:
        self._settings = settings
        self._width = 2 * settings.margin + settings.extra_beam_width  # nats
        self.observations = ObservationModel(grammar.language, settings)
        self.transitions = Transitions(grammar, self.observations.labels, settings)
        self._boundaries: deque[_Boundary] = deque(maxlen=settings.max_look_back_changes)
        first = Path(0.0, REST, self.now, None, self.transitions.durations.initial_pace)
        self.ranked = [ScoredPath(0.0, first)]  # best first
        # The best path if the frames ended now. Unlike the first of `ranked`, it is penalised for
        # a hold that has only just begun, so one misread frame does not change it.
        self.best = first

    @property
    def now(self) -> Totals:
        """The moment after the latest frame."""
        return self.observations.totals

    @property
    def paths(self) -> list[Path]:
        """All paths, best first."""
        return [each.path for each in self.ranked]

    def plausible(self) -> Iterator[Path]:
        """Yield the paths that lie within the margin of the cheapest, best first."""
        bound = self.ranked[0].cost + self._settings.margin
        return (path for cost, path in self.ranked if cost < bound)

    def holds_of(self, path: Path) -> tuple[Hold, ...]:
        """Return a path's holds, with the one that is still going on."""
        if path.is_gap:
            return path.holds
        return (*path.holds, self.transitions.present_hold(path, self.now))

    def advance(self, frame: FrameLabels, seconds: float, stamp: int) -> None:
        """Take one frame: score it, branch if it differs from the last, time out, merge, prune."""
        before, paths = self.now, self.paths
        has_changed = self._observe(frame, seconds, stamp)
        # A decision may have dropped every path on which the present sign had begun.
        likeliest = self.observations.likeliest
        must_branch = has_changed or all(path.symbol != likeliest for path in paths)
        if must_branch:
            paths += self._branch(paths, before)
        now = self.now
        aged = [self.transitions.time_out(path, now) for path in paths]
        self._rank(aged, merge=must_branch or any(map(is_not, aged, paths)))

    def keep_only(self, paths: Iterable[Path]) -> None:
        """Go on from these paths alone."""
        # A hold that ended before this decision must not be resumed as it was then.
        self._rank((path._replace(before_gap=None) for path in paths), merge=True)
        self._boundaries.clear()

    def drop(self, paths: Iterable[Path]) -> None:
        """Remove these paths from the beam."""
        gone = set(map(id, paths))
        self.ranked = [each for each in self.ranked if id(each.path) not in gone]
        self.best = self._best_if_ended_now()

    def _observe(self, frame: FrameLabels, seconds: float, stamp: int) -> bool:
        """Score a frame. Return whether it has another likeliest symbol, or a new candidate."""
        observations = self.observations
        likeliest, candidates = observations.likeliest, set(observations.candidates)
        observations.add(frame, seconds, stamp)
        return observations.likeliest != likeliest or not candidates >= set(observations.candidates)

    def _branch(self, paths: list[Path], moment: Totals) -> list[Path]:
        """Return the paths on which a hold ends or begins at `moment`, before the latest frame."""
        ended = self._end_holds(paths, moment)
        gaps = [path for path in paths if path.is_gap] + ended
        signs = [symbol for symbol in self.observations.candidates if symbol != REST]
        if not signs:
            return ended
        self._boundaries.append(_Boundary(moment, gaps, set()))
        return [*ended, *self._begin_any_signing(gaps, moment), *self._begin_signs(signs, moment)]

    def _end_holds(self, paths: list[Path], moment: Totals) -> list[Path]:
        """Return the paths that were in a hold, with that hold ended at `moment`."""
        ended = (self.transitions.end_hold(path, moment) for path in paths if not path.is_gap)
        merged = _merged(ScoredPath(path.cost, path) for path in ended)
        return [each.path for each in merged]

    def _begin_any_signing(self, gaps: list[Path], moment: Totals) -> Iterator[Path]:
        """Yield the paths on which unreadable signing begins outside a message.

        It may be the first part of a message, whose tail must then not be believed.
        """
        for gap in gaps:
            if not gap.is_within_message:
                yield from self.transitions.begin_hold(gap, self.observations.any_signing, moment)

    def _begin_signs(self, signs: list[int], moment: Totals) -> Iterator[Path]:
        """Yield the paths on which one of these signs begins.

        It begins at `moment`, or at a recent boundary if its first frames were misread.
        """
        for boundary in self._boundaries:
            if moment.time - boundary.moment.time >= self._settings.look_back:
                continue
            for symbol in set(signs) - boundary.tried:
                boundary.tried.add(symbol)
                for gap in boundary.gaps:
                    yield from self.transitions.begin_hold(gap, symbol, boundary.moment)
                    yield from self.transitions.resume_hold(gap, symbol, boundary.moment)

    def _rank(self, paths: Iterable[Path], merge: bool) -> None:
        """Make the beam from the best of these paths."""
        now, cost_of = self.now, self.transitions.cost
        ranked = [ScoredPath(cost_of(path, now), path) for path in paths]
        ranked.sort(key=attrgetter("cost"))
        bound = ranked[0].cost + self._width
        ranked = [each for each in ranked if each.cost < bound]
        self.ranked = (_merged(ranked) if merge else ranked)[: self._settings.max_paths]
        self.best = self._best_if_ended_now()

    def _best_if_ended_now(self) -> Path:
        """Return the cheapest path, if no hold were to go on any longer."""
        least, best = math.inf, self.ranked[0].path
        for cost, path in self.ranked:
            if cost >= least:
                break  # ending a hold can only add to the cost
            final = cost if path.is_gap else self.transitions.cost(path, self.now, is_over=True)
            if final < least:
                least, best = final, path
        return best


def _merged(scored: Iterable[ScoredPath]) -> list[ScoredPath]:
    """Keep the cheapest of each set of paths that are in the same state: the Viterbi step."""
    cheapest: dict[object, ScoredPath] = {}
    for each in scored:
        state = _state_of(each.path)
        if state not in cheapest or each.cost < cheapest[state].cost:
            cheapest[state] = each
    return list(cheapest.values())


def _state_of(path: Path) -> object:
    """Return what two paths must share in order to be merged.

    The merge is approximate. It ignores the pace and other details, which differ little between
    such paths. It also treats all refusals as equal, because they have the same effect.
    """
    signs = None if path.message is None else path.message.signs
    undecided = [None if ending.refusal else ending.message.signs for ending in path.endings]
    return path.symbol, path.start.frames, signs, tuple(undecided)
