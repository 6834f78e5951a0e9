"""Look up poses in the /tf and /tf_static of a bag, while its images are being read."""

import posixpath
from contextlib import suppress
from pathlib import Path

from onboard_common.bags.reader import Bag, Recorded, ignore_damage
from onboard_common.errors import BadFrameError
from onboard_common.geometry.pose import Pose
from onboard_common.geometry.transforms import TF_TYPE, TransformBuffer, TransformError

READ_AHEAD = 2.0  # how many seconds after an image its transforms may have been recorded


def transform_topics(bag: Bag, image_topic: str) -> dict[str, bool]:
    """Return the transform topics that belong to a camera, each with whether it is static.

    A bag may hold several robots. So we take the topics whose namespace contains the image topic.
    If there are none, we take all transform topics, provided that they share one namespace.
    """
    found = bag.topics_of(TF_TYPE)
    namespaces = {topic: posixpath.dirname(f"/{topic.lstrip('/')}").rstrip("/") for topic in found}
    image = f"/{image_topic.lstrip('/')}"
    chosen = [topic for topic in found if image.startswith(f"{namespaces[topic]}/")]
    if not chosen and len(set(namespaces.values())) == 1:
        chosen = found
    return {topic: topic.endswith("_static") for topic in chosen}


class RecordedTransforms:
    """The transforms of a bag, as a node would have had them at each image.

    A node waits briefly for a late transform. This class does the same by opening the bag a second
    time, and reading up to `wait` seconds ahead of the images. Call `close` when done.
    """

    def __init__(self, path: Path, image_topic: str | None, wait: float = READ_AHEAD) -> None:
        self._wait = round(wait * 1e9)
        self._bag = Bag(path, ignore_damage)
        self.topics = transform_topics(self._bag, self._bag.image_topic(image_topic))
        self._buffer = TransformBuffer()
        # Static transforms are recorded whenever the recorder finds their publisher, which may be
        # late. So we read them all first.
        if static := [topic for topic, is_static in self.topics.items() if is_static]:
            for recorded in self._bag.read(static):
                self._add(recorded)
        self._messages = self._bag.read(self.topics) if self.topics else iter(())
        self._next = next(self._messages, None)

    def lookup(self, target: str, source: str, stamp: int, recorded_at: int) -> Pose:
        """Return the pose of the frame `source` in `target`, or raise TransformError.

        `stamp` is the image's header stamp, and `recorded_at` is when it was recorded. Both are in
        nanoseconds. Images must be looked up in the order of recording.
        """
        while self._next and self._next.time <= recorded_at + self._wait:
            if self._next.time > recorded_at:
                with suppress(TransformError):
                    return self._buffer.lookup(target, source, stamp, hold=False)
            self._add(self._next)
            self._next = next(self._messages, None)
        return self._buffer.lookup(target, source, stamp)

    def _add(self, recorded: Recorded) -> None:
        with suppress(BadFrameError):
            self._buffer.add_serialised(recorded.cdr(), self.topics[recorded.topic])

    def close(self) -> None:
        self._bag.close()
