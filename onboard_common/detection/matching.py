"""Assign detections to tracks."""

from collections.abc import Iterable

Match = tuple[float, int, int]  # a cost, a detection's index and a track's index


def match_greedily(candidates: Iterable[Match]) -> list[Match]:
    """Accept the cheapest candidates first, using each detection and each track at most once."""
    matches, used_detections, used_tracks = [], set(), set()
    for cost, detection, track in sorted(candidates):
        if detection not in used_detections and track not in used_tracks:
            matches.append((cost, detection, track))
            used_detections.add(detection)
            used_tracks.add(track)
    return matches
