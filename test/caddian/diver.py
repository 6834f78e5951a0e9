"""A scripted diver who signs to a real session. The methods return the diver, so calls chain."""

from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.grammar import read_back
from dare_ros.caddian.language import load_language
from dare_ros.caddian.reports import Command
from dare_ros.caddian.session import Session, SessionSettings
from dare_ros.caddian.signers import VisibleDivers

UP_TWO = "start_comm up two num_delimiter end_comm"


class Diver:
    """Begins with `rest` seconds of rest. `in_view` has the track ids that the model reports."""

    def __init__(self, rate=10, rest=6, confirm=False, in_view=(), **parameters):
        settings = SessionSettings(confirm=confirm, **parameters)
        self.session = Session(settings, load_language(settings.language))
        self.rate, self.time, self.reports, self.sent_at = rate, 100.0, [], []
        self.in_view, self.speaker = in_view, 1
        self.others = {}  # what the other divers show meanwhile, by track id
        self.show("none", rest)

    def by(self, speaker):
        """Give the following signs to this track id. One that is not in view is nobody."""
        self.speaker = speaker
        return self

    def _visible(self, frame):
        labels = {diver: self.others.get(diver, "none") for diver in self.in_view}
        divers = {diver: FrameLabels(each, 0.95, each != "none") for diver, each in labels.items()}
        if self.speaker not in divers:
            return VisibleDivers(0, divers)
        return VisibleDivers(self.speaker, divers | {self.speaker: frame})

    def show(self, label, seconds, score=0.95, probabilities=None):
        """Hold one label. Its frames are accepted if they score more than 0.78."""
        frame = FrameLabels(label, score, label != "none" and score > 0.78, probabilities)
        for _ in range(round(seconds * self.rate)):
            self.time += 1 / self.rate
            self.session.update(round(self.time * 1e9), frame, self._visible(frame))
            reports = self.session.take_reports()
            self.reports += reports
            self.sent_at += [self.time for each in reports if isinstance(each, Command)]
        return self

    def rest(self, seconds=2.5):
        return self.show("none", seconds)

    def sign(self, sentence, score=0.95):
        """Hold each sign for a second, with half a second after it."""
        for sign in sentence.split():
            self.show(sign, 1, score).rest(0.5)
        return self

    def run(self, runs):
        """Show labels back to back, each for a number of frames, as in "up:4 two:1"."""
        for label, frames in (each.split(":") for each in runs.split()):
            self.show(label, int(frames) / self.rate)
        return self

    def skip(self, seconds):
        """Move the stamps on, or back, without any frame."""
        self.time += seconds
        return self

    @property
    def commands(self):
        return [read_back(each.orders) for each in self.reports if isinstance(each, Command)]

    @property
    def outcome(self):
        """The commands and the latest refusal, after a rest."""
        return self.rest().commands, self.session.status.refusal
