"""Read frames in the same way from a picture, a folder, a zip file, a video, a bag or a webcam."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from onboard_common.bags.reader import Bag, is_bag
from onboard_common.errors import BadFrameError, InputError
from onboard_common.geometry.calibration import Calibrator, CameraHints
from onboard_common.geometry.camera import Camera
from onboard_common.images.bit_depth import BitDepth
from onboard_common.images.file_tree import FileTree
from onboard_common.images.frames import IMAGE_SUFFIXES, Frame, pictures_in, read_image
from onboard_common.images.image_messages import decode_message
from onboard_common.images.live import is_live, read_live
from onboard_common.images.video import VIDEO_SUFFIXES, read_video, video_length
from onboard_common.messages import stamp_of
from onboard_common.problems import Problem
from onboard_common.progress import note

MAX_DROP_NOTES = 20  # further dropped frames are counted silently


@dataclass(frozen=True)
class Shot:
    """A frame together with its source, its times and its camera. A picture has no times."""

    name: str  # a file's path; in a video or bag, followed by #index or #topic@stamp
    frame: Frame
    stamp: int | None = None  # nanoseconds, by the camera's clock
    camera: Camera | Problem | None = None  # its model, or why its CameraInfo is unusable
    frame_id: str = ""
    recorded_at: int | None = None  # nanoseconds, by the recorder's clock
    elapsed: float | None = None  # seconds since the bag's first message or the video's start
    topic: str = ""
    recording_length: float | None = None  # seconds, if the bag or the video states it

    def calibrated(self, calibrator: Calibrator) -> "Shot":
        """Return the shot with the camera model that the calibrator has for it."""
        camera = calibrator.camera_for(self.frame.size, self.frame_id, self.topic)
        return replace(self, camera=camera)


class DropCounter:
    """Counts the frames that had to be skipped, and tells the user about the first few."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, cause: object, count: int = 1) -> None:
        if self.count < MAX_DROP_NOTES:
            note(f"dropped {cause}")
        self.count += count


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and path.is_file()


def is_recording(path: Path) -> bool:
    """Return whether the path is a video or a bag, whose frames have times."""
    return is_video(path) or is_bag(path)


def is_file_tree(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


def read_shots(
    path: Path,
    drops: DropCounter,
    topic: str | None = None,
    encoding: str = "",
    hints: CameraHints | None = None,
    fps: float | None = None,
) -> Iterator[Shot]:
    """Yield the frames of one camera, in order, from any kind of input.

    Args:
        drops: Counts the frames that cannot be decoded.
        topic: A bag's image topic. It may be left out if there is only one.
        encoding: Overrides the encoding of a bag's images.
        hints: What the user has said about the camera.
        fps: The frame rate of a video that states none, or the most frames a second of a webcam.
    """
    if not path.exists() and not is_live(path):
        raise InputError(f"{path}: no such file or folder")
    calibrator = Calibrator(hints or CameraHints())
    if is_bag(path):
        with closing(Bag(path)) as bag:
            topic = bag.image_topic(topic)
            infos = [(bag.camera_info_topic(topic), calibrator)]
            for _, shot in bag_shots(bag, [topic], infos, drops, encoding):
                yield shot.calibrated(calibrator)
    else:
        yield from (shot.calibrated(calibrator) for shot in _file_shots(path, drops, fps))


def _file_shots(path: Path, drops: DropCounter, fps: float | None) -> Iterator[Shot]:
    """Yield the frames of any input but a bag, without their camera model."""
    if is_live(path):
        for index, (stamp, frame) in enumerate(read_live(path, fps)):
            yield Shot(f"{path}#{index}", frame, stamp, recorded_at=stamp, elapsed=stamp / 1e9)
    elif is_file_tree(path):
        depth = BitDepth(one_camera=False)
        for picture in pictures_in(FileTree(path)):
            try:
                yield Shot(str(picture), picture.read(depth))
            except BadFrameError as error:
                drops.add(error)
    elif is_video(path):
        length = video_length(path)
        for index, (stamp, frame) in enumerate(read_video(path, fps)):
            shot = Shot(f"{path}#{index}", frame, stamp, recorded_at=stamp, elapsed=stamp / 1e9)
            yield replace(shot, recording_length=length)
    elif path.suffix.lower() in IMAGE_SUFFIXES:
        yield Shot(str(path), read_image(path))
    else:
        raise InputError(f"{path}: not an image, a video, a folder, a zip file or a bag")


def bag_shots(
    bag: Bag,
    topics: Sequence[str],
    infos: Sequence[tuple[str | None, Calibrator]],
    drops: DropCounter,
    encoding: str = "",
) -> Iterator[tuple[int, Shot]]:
    """Yield the frames of `topics` in the order of recording, each after its topic's index.

    `infos` pairs CameraInfo topics with calibrators, which are fed as the bag is read. The caller
    attaches the camera model with `Shot.calibrated`.
    """
    depth, info_topics = BitDepth(), {topic for topic, _ in infos if topic}
    # The first CameraInfo may have been recorded after the first images, which need it too.
    for topic, calibrator in infos:
        if topic and (first := bag.first_message(topic)):
            calibrator.add(first)
    for recorded in bag.read({*topics, *info_topics}):
        topic, elapsed = recorded.topic, (recorded.time - bag.start_time) / 1e9
        try:
            message = recorded.message()
            if topic in info_topics:
                for info_topic, calibrator in infos:
                    if info_topic == topic:
                        calibrator.add(message)
                continue
            frame, stamp = decode_message(message, encoding, depth), stamp_of(message)
        except BadFrameError as error:
            drops.add(f"{topic} at {elapsed:.3f} s: {error}")
            continue
        name, frame_id = f"{bag.path}#{topic}@{stamp}", message.header.frame_id
        shot = Shot(name, frame, stamp, None, frame_id, recorded.time, elapsed, topic, bag.length)
        yield topics.index(topic), shot
