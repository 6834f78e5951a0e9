"""Training scenes of a match: views of real frames, with robots, balls and clutter pasted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from nao_detector_ros.detection.classes import BALL, GOAL_POST, ROBOT, UNKNOWN
from nao_detector_ros.training.data import distractors, views
from nao_detector_ros.training.data.compositor import Compositor, log_uniform
from nao_detector_ros.training.data.cutouts import cut_out_balls, cut_out_clutter, cut_out_robots
from nao_detector_ros.training.data.robot_colours import RobotCutout
from nao_detector_ros.training.data.splits import sampling_weights
from onboard_common.arrays import Array
from onboard_common.detection.detections import Detections
from onboard_common.progress import track
from onboard_common.training.detection.labels import LabelledFrame, true_boxes
from onboard_common.training.detection.scenes import FULL_SIZE, HEIGHT, WIDTH, Scene, decode_images


@dataclass(frozen=True)
class SceneSettings:
    """What is pasted into a scene. Raising a chance puts that thing into more scenes."""

    far_chance: float = 0.35  # that a scene is two strips around far objects
    distractor_chance: float = 0.3
    line_chance: float = 0.3  # of a painted line, in a view of bare carpet
    legs_chance: float = 0.12
    robots_chance: float = 0.55
    near_robot_chance: float = 0.11  # of a robot whose legs the scene's bottom edge cuts
    close_up_chance: float = 0.11  # of a robot that fills the view
    ball_chance: float = 0.15
    ball_at_feet_chance: float = 0.12
    post_chance: float = 0.3  # of a drawn post, where the labels mark the bases of posts
    own_body_chance: float = 0.2
    stand_in_chance: float = 0.5  # of a drawn ball, and of a drawn post, where these are unlabelled
    smear_chance: float = 0.3  # of the motion blur that a turning head causes
    max_smear: int = 10  # pixels to either side, in a 640x480 scene
    max_robots: int = 4  # pasted into one scene
    line_up_grid: tuple[int, int] = (6, 4)  # its columns and rows
    max_far_angle: float = 0.22  # radians; a strip gets only robots that look smaller
    min_near_angle: float = 0.5  # radians; a near robot is one that looks larger
    max_base_aspect: float = 1.5  # posts' labels with more height for their width show whole posts
    rendered_share: float = 0.8  # of the pasted robots; the others are cut from real frames
    real_robot_angle: tuple[float, float] = (0.07, 0.45)  # the range of their height, in radians
    frames_to_cut: int = 1000  # raising it gives more real cutouts, and a slower start
    drawings: int = 300  # of each kind of drawn object


SETTINGS = SceneSettings()


class SceneMaker:
    """An endless source of training scenes.

    Args:
        frames: The labelled frames.
        images: Their pixels, from `decode_images`. They are decoded here if not given.
        weights: The probability of drawing each frame; by default `sampling_weights`.
        rendered: Rendered robots to paste.
        own_bodies: Renders of the parts of its own body that a NAO's camera sees.
        other_views: Those of `frames` from which no robot is cut, since it may not be a NAO.
        stand_ins: Whether to paste drawn balls and goal posts if no frame labels real ones. A
            fine-tune is held to what its start model says of them.
        near_chance: The share of views that crop a real robot at the legs.
    """

    def __init__(
        self,
        frames: list[LabelledFrame],
        images: Array | None = None,
        weights: Array | None = None,
        rendered: Sequence[RobotCutout] = (),
        own_bodies: Sequence[RobotCutout] = (),
        other_views: Sequence[LabelledFrame] = (),
        stand_ins: bool = False,
        near_chance: float = views.SETTINGS.chance,
    ) -> None:
        images = decode_images([frame.path for frame in frames]) if images is None else images
        weights = sampling_weights(frames) if weights is None else weights
        self._views = views.MatchViews(images, frames, weights, near_chance)
        self._far_views = views.FarViews(images, frames, weights)
        self._far_chance = SETTINGS.far_chance * any(map(len, self._far_views.far_boxes))
        self._rendered, self._own_bodies = rendered, own_bodies
        self._far_renders = [each for each in rendered if each.angle < SETTINGS.max_far_angle]
        self._near_renders = [each for each in rendered if each.angle > SETTINGS.min_near_angle]
        lying = [each for each in self._near_renders if each.fallen]
        self._close_ups = self._near_renders + 3 * lying  # real frames seldom show those
        random, drawings = np.random.default_rng(0), range(SETTINGS.drawings)
        self._distractors = [distractors.draw_clutter(random) for _ in drawings]
        self._legs = [distractors.draw_leg(random) for _ in drawings]
        self._robots: list[Array] = []
        self._balls: list[Array] = []
        self._cut_out_objects(frames, images, weights, other_views, random)
        self._drawn_balls: list[Array] = []
        self._drawn_posts: list[Array] = []
        if stand_ins and not any(frame.is_labelled(BALL) for frame in frames):
            self._drawn_balls = [distractors.draw_ball(random) for _ in drawings]
        if stand_ins and not any(frame.is_labelled(GOAL_POST) for frame in frames):
            self._drawn_posts = [distractors.draw_goal_post(random) for _ in drawings]
        self._posts: list[Array] = []
        if _marks_bases_of_posts(frames):
            self._posts = [distractors.draw_goal_post(random) for _ in drawings]

    def make(
        self,
        random: np.random.Generator,
        width: int = WIDTH,
        height: int = HEIGHT,
        sharp: bool = False,
    ) -> Scene:
        """Return a new scene of `width` x `height` pixels. `sharp` leaves out motion blur."""
        if random.random() < self._far_chance:
            scene = _stacked(*(self._strip(random, width, height // 2) for _ in range(2)))
        else:
            scene = self._views.make(random, width, height)
            compositor = Compositor(scene, random)
            if random.random() < SETTINGS.line_chance:
                compositor.add_near_line()
            self._add_background_objects(compositor, random)
            self._add_players(compositor, random, self._rendered)
            self._add_near_objects(compositor, random)
        if not sharp and random.random() < SETTINGS.smear_chance:
            reach = round(random.integers(1, SETTINGS.max_smear + 1) * width / WIDTH)
            scene.pixels = cv2.blur(scene.pixels, (2 * reach + 1, 1))
        return scene

    def line_up(self, random: np.random.Generator) -> Scene:
        """Return a scene full of rendered robots, in which only those are labelled.

        In a match's scenes few jerseys can be seen well. That is too few to learn their colours.
        """
        scene = self._views.make(random, WIDTH, HEIGHT)
        scene.objects = scene.objects[:0]
        columns, rows = SETTINGS.line_up_grid
        robots = [self._rendered[i] for i in random.choice(len(self._rendered), columns * rows)]
        Compositor(scene, random).add_line_up(robots, columns)
        return scene

    def add_objects(self, scene: Scene, random: np.random.Generator) -> None:
        """Paste robots, balls, legs and clutter into a scene that was made elsewhere."""
        compositor = Compositor(scene, random)
        self._add_background_objects(compositor, random)
        self._add_players(compositor, random, self._rendered)
        self._add_near_objects(compositor, random)

    def _strip(self, random: np.random.Generator, width: int, height: int) -> Scene:
        """Return one half of a scene of far objects."""
        scene = self._far_views.make(random, width, height)
        scene.tokens = scene.tokens[::2]
        compositor = Compositor(scene, random)
        self._add_background_objects(compositor, random)
        self._add_players(compositor, random, self._far_renders)
        scene.objects.data["feet_cut_off"][:] = UNKNOWN  # a strip's edge is not a frame's
        return scene

    def _cut_out_objects(
        self,
        frames: list[LabelledFrame],
        images: Array,
        weights: Array,
        other_views: Sequence[LabelledFrame],
        random: np.random.Generator,
    ) -> None:
        """Collect real robots, balls and pieces of background from a sample of the frames."""
        cv2.setRNGSeed(0)  # GrabCut draws from OpenCV's own generator
        other_paths = {frame.path for frame in other_views}
        count = min(SETTINGS.frames_to_cut, len(frames))
        picked = random.choice(len(frames), count, replace=False, p=weights).tolist()
        for index in track(picked, "cutouts"):
            image, objects = images[index], frames[index].objects
            if frames[index].path not in other_paths:
                self._robots += cut_out_robots(image, true_boxes(objects, ROBOT) * FULL_SIZE)
            self._balls += cut_out_balls(image, true_boxes(objects, BALL) * FULL_SIZE)
            self._distractors += cut_out_clutter(image, objects.xyxy * FULL_SIZE, random)

    def _add_background_objects(self, compositor: Compositor, random: np.random.Generator) -> None:
        for cutouts, chance, add in (
            (self._drawn_posts, SETTINGS.stand_in_chance, compositor.add_unlabelled_post),
            (self._posts, SETTINGS.post_chance, compositor.add_post),
            (self._distractors, SETTINGS.distractor_chance, compositor.add_distractor),
            (self._legs, SETTINGS.legs_chance, compositor.add_legs),
        ):
            if cutouts and random.random() < chance:
                add(cutouts[random.integers(len(cutouts))])

    def _add_players(
        self, compositor: Compositor, random: np.random.Generator, rendered: Sequence[RobotCutout]
    ) -> None:
        """Paste robots, most of which are from `rendered`, and balls."""
        if (self._robots or self._rendered) and random.random() < SETTINGS.robots_chance:
            count = random.integers(1, SETTINGS.max_robots + 1)
            compositor.add_robots([self._pick_robot(random, rendered) for _ in range(count)])
        for chance, add in (
            (SETTINGS.ball_chance, compositor.add_ball),
            (SETTINGS.ball_at_feet_chance, compositor.add_ball_at_feet),
        ):
            if self._balls and random.random() < chance:
                add(self._balls[random.integers(len(self._balls))])
        if self._drawn_balls and random.random() < SETTINGS.stand_in_chance:
            ball = self._drawn_balls[random.integers(len(self._drawn_balls))]
            compositor.add_ball(ball, is_labelled=False)

    def _add_near_objects(self, compositor: Compositor, random: np.random.Generator) -> None:
        """Paste what stands right before the camera, and the camera's own body."""
        if (self._robots or self._rendered) and random.random() < SETTINGS.near_robot_chance:
            compositor.add_near_robot(self._pick_robot(random, self._near_renders))
        elif self._close_ups and random.random() < SETTINGS.close_up_chance:
            compositor.add_close_up(self._close_ups[random.integers(len(self._close_ups))])
        if self._own_bodies and random.random() < SETTINGS.own_body_chance:
            body = self._own_bodies[random.integers(len(self._own_bodies))]
            compositor.add_own_body(body.cutout)

    def _pick_robot(
        self, random: np.random.Generator, preferred: Sequence[RobotCutout]
    ) -> RobotCutout:
        """Return one of the `preferred` renders, or at times a robot from a real frame."""
        rendered = preferred or self._rendered
        if rendered and (not self._robots or random.random() < SETTINGS.rendered_share):
            # Of all renders, half of the time take the farther of two: near ones hide the others.
            count = random.integers(1, 3) if rendered is self._rendered else 1
            robots = [rendered[int(index)] for index in random.integers(len(rendered), size=count)]
            return min(robots, key=lambda robot: robot.angle)
        cutout = self._robots[random.integers(len(self._robots))]
        return RobotCutout(cutout, log_uniform(random, SETTINGS.real_robot_angle))


def _stacked(upper: Scene, lower: Scene) -> Scene:
    """Return one scene above the other."""
    lowered = lower.objects.xyxy + np.array([0, len(upper.pixels)] * 2, np.float32)
    return Scene(
        np.vstack([upper.pixels, lower.pixels]),
        Detections.concatenate([upper.objects, replace(lower.objects, xyxy=lowered)]),
        np.vstack([upper.tokens, lower.tokens]),
    )


def _marks_bases_of_posts(frames: list[LabelledFrame]) -> bool:
    """Return whether the frames label goal posts, and do so by a box around the base alone."""
    boxes = np.vstack([true_boxes(frame.objects, GOAL_POST) for frame in frames]) * FULL_SIZE
    widths, heights = (boxes[:, 2:] - boxes[:, :2]).T
    return len(boxes) > 0 and bool(np.median(heights / widths) < SETTINGS.max_base_aspect)
