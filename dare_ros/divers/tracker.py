"""Give each diver an id from frame to frame, and never guess.

The algorithm is ByteTrack (Zhang and others, 2022): sure boxes are matched to the tracks first, and
faint boxes may only continue a track. A track gets its id once a box has scored well over the
threshold. The cost of a match adds appearance to motion.

One step is added, because an id decides whom a vehicle obeys and follows. A match is refused if
another track explains it nearly as well. While two such divers overlap they are listed with no id,
and if they still cannot be told apart once they have parted, both get new ids.

The terms used here:

- A *sighting* is one detected box. It is *sure* if it reaches the threshold, and *faint* if not.
- A *rival* of a match is another track that could as well be that diver.
- A match is *clear* if it has no rival.
- A track is *continuous* if it had a clear match in the previous frame.
- A sighting is *crowded* if another track is expected where it is.

`track.TrackerSettings` holds every number.
"""

from collections.abc import Sequence
from dataclasses import replace

from dare_ros.divers.boxes import overlap_of
from dare_ros.divers.findings import Diver
from dare_ros.divers.track import Appearance, Sighting, Track, TrackerSettings
from onboard_common.arrays import Array, Box
from onboard_common.detection.matching import match_greedily

MAX_TRACKS = 32  # bounds the work at a very low threshold

Matches = dict[Track, Sighting]


class DiverTracker:
    """Ids count from 1 and are never reused. Tracks end when the stamps or the size jump."""

    def __init__(self, settings: TrackerSettings | None = None) -> None:
        self._settings = settings or TrackerSettings()
        self._tracks: list[Track] = []
        self._continuous: set[Track] = set()
        self._last_id = self._stamp = 0
        self._shape: tuple[int, ...] = ()

    def update(
        self, divers: Sequence[Diver], picture: Array, stamp: int, min_score: float
    ) -> list[Diver]:
        """Return the divers of a BGR picture who are sure or continue a track, with their ids.

        A box is sure if it scores `min_score`. `stamp` is in nanoseconds.
        """
        self._drop_old_tracks(stamp, picture.shape)
        sure, faint = self._sightings(divers, picture, min_score)
        matches = self._match(self._tracks, sure)
        matches |= self._match([each for each in self._tracks if each not in matches], faint)

        rivals = {track: self._rivals(track, matches) for track in matches}
        newcomers = self._newcomers(sure, matches) + self._end_confused_tracks(matches, rivals)
        clear = {track: sighting for track, sighting in matches.items() if not rivals[track]}
        identified = self._identified(clear)

        self._update_tracks(identified, sure)
        identified |= {self._begin_track(each): each for each in newcomers}
        self._continuous = {*clear, *identified}
        unidentified = [each.diver for each in sure if each not in identified.values()]
        return [self._published(track, min_score) for track in identified] + unidentified

    @property
    def _now(self) -> float:
        return self._stamp / 1e9

    def _published(self, track: Track, min_score: float) -> Diver:
        """Return the track's diver, who has no id for as long as they may be a ghost."""
        is_confirmed = track.best_score >= min_score + self._settings.confirmation_margin
        return track.diver if is_confirmed else replace(track.diver, track_id=None)

    def _overlap(self, first: Box, second: Box) -> bool:
        return overlap_of(first, second) > self._settings.contact

    def _tracks_at(self, sighting: Sighting) -> list[Track]:
        """Return the tracks that are expected where this box is."""
        box = sighting.diver.box
        return [each for each in self._tracks if self._overlap(box, each.predicted_box(self._now))]

    def _is_crowded(self, track: Track, sighting: Sighting) -> bool:
        return any(each is not track for each in self._tracks_at(sighting))

    def _identified(self, clear: Matches) -> Matches:
        """Return the clear matches whose id may be published.

        In a crowd one box may hold two divers, so a track needs two clear frames in a row there.
        """
        return {
            track: sighting
            for track, sighting in clear.items()
            if track in self._continuous or not self._is_crowded(track, sighting)
        }

    def _drop_old_tracks(self, stamp: int, shape: tuple[int, ...]) -> None:
        """Move on to a new frame, and end the tracks that cannot continue in it."""
        if stamp < self._stamp or shape != self._shape:
            self._tracks = []
        elif stamp == self._stamp:  # no track would ever grow old
            self._tracks = [each for each in self._tracks if each in self._continuous]
        self._stamp, self._shape = stamp, shape
        self._tracks = [each for each in self._tracks if not each.has_ended(self._now)][:MAX_TRACKS]

    def _sightings(
        self, divers: Sequence[Diver], picture: Array, min_score: float
    ) -> tuple[list[Sighting], list[Sighting]]:
        """Return the sure boxes, and the faint ones that are not a part of a sure diver."""
        sure = [each for each in divers if each.score >= min_score]
        faint = [
            each
            for each in divers
            if each.score < min_score and not any(self._overlap(each.box, o.box) for o in sure)
        ]
        return (
            [Sighting(each, Appearance.of(each, picture), is_sure=True) for each in sure],
            [Sighting(each, Appearance.of(each, picture), is_sure=False) for each in faint],
        )

    def _match(self, tracks: list[Track], sightings: list[Sighting]) -> Matches:
        """Pair tracks with sightings, the cheapest pair first."""
        pairs = [
            (track.motion_cost(sighting, self._now) + track.appearance_cost(sighting), row, slot)
            for row, sighting in enumerate(sightings)
            for slot, track in enumerate(tracks)
        ]
        taken = match_greedily(pair for pair in pairs if pair[0] < self._settings.gate)
        return {tracks[slot]: sightings[row] for _, row, slot in taken}

    def _rivals(self, track: Track, matches: Matches) -> list[Track]:
        """Return the other tracks that could as well be the diver whom `track` was matched to."""
        settings, sighting = self._settings, matches[track]
        # A box that fits its own track badly may fit nobody, so it must lead by more.
        margin = settings.margin + track.appearance_cost(sighting)
        return [
            other
            for other in self._tracks
            if other is not track
            and self._is_in_reach(other, track, matches)
            and self._swap_cost(track, other, matches) < margin
        ]

    def _is_in_reach(self, other: Track, track: Track, matches: Matches) -> bool:
        """Return whether the diver of `other` could be in the box that `track` was matched to."""
        sighting, settings = matches[track], self._settings
        if track in self._continuous and other not in matches:
            # A lost track competes for a box that never vanished only if it is expected there.
            expected = other.predicted_box(self._now)
            return overlap_of(sighting.diver.box, expected) >= settings.duplicate
        return other.motion_cost(sighting, self._now) < settings.gate

    def _swap_cost(self, track: Track, other: Track, matches: Matches) -> float:
        """Return how much more the matching would cost if the two tracks changed places.

        Motion counts only while both are seen, since a hidden diver may have turned back.
        """
        trusts_motion = other in matches and {track, other} <= self._continuous

        def cost(each: Track, sighting: Sighting) -> float:
            motion = each.motion_cost(sighting, self._now) if trusts_motion else 0
            return motion + each.appearance_cost(sighting)

        return sum(
            cost(taker, matches[giver]) - cost(giver, matches[giver])
            for giver, taker in ((track, other), (other, track))
            if giver in matches
        )

    def _newcomers(self, sure: list[Sighting], matches: Matches) -> list[Sighting]:
        """Return the unmatched boxes that deserve a new id.

        That leaves out duplicates of a matched box, and boxes that cover two tracks.
        """
        known, newcomers = list(matches.values()), list[Sighting]()
        for sighting in sure:
            overlaps = (
                overlap_of(sighting.diver.box, each.diver.box) for each in known + newcomers
            )
            is_apart = max(overlaps, default=0) < self._settings.duplicate
            if is_apart and sighting not in known and len(self._tracks_at(sighting)) < 2:
                newcomers.append(sighting)
        return newcomers

    def _end_confused_tracks(
        self, matches: Matches, rivals: dict[Track, list[Track]]
    ) -> list[Sighting]:
        """End the tracks of divers who have parted and cannot be told apart. Return their boxes."""

        def have_parted(first: Sighting, second: Sighting) -> bool:
            return (
                first.is_sure
                and second.is_sure
                and not overlap_of(first.diver.box, second.diver.box)
            )

        confused = [
            track
            for track, own in rivals.items()
            if own and all(o in matches and have_parted(matches[track], matches[o]) for o in own)
        ]
        self._tracks = [each for each in self._tracks if each not in confused]
        return [matches[each] for each in confused]

    def _update_tracks(self, identified: Matches, sure: list[Sighting]) -> None:
        """Update the identified tracks, and keep alive those that may be hidden behind a diver."""
        is_crowded = {track: self._is_crowded(track, each) for track, each in identified.items()}
        for sighting in sure:
            for track in self._tracks_at(sighting):
                track.hidden_at = self._now
        for track, sighting in identified.items():
            track.update(sighting, self._now, is_crowded[track])

    def _begin_track(self, sighting: Sighting) -> Track:
        self._last_id += 1
        self._tracks.append(Track(self._last_id, sighting, self._now, self._settings))
        return self._tracks[-1]
