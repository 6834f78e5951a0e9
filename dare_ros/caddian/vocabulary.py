"""Notice where the model's labels and the language's signs do not match."""

from collections.abc import Collection

from dare_ros.caddian.decoder.evidence import FrameLabels
from dare_ros.caddian.language import MAX_NAME_LENGTH, Language, mismatch

MAX_FOREIGN_LABELS = 20  # that the warning names


class VocabularyCheck:
    """Compares each frame's labels with the language, and words the differences for the user."""

    def __init__(self, language: Language) -> None:
        self._language = language
        self._known: Collection[str] = ()  # the model's labels; empty if it does not list them
        self._foreign: list[str] = []

    def update(self, frame: FrameLabels) -> None:
        """Note which labels the model knows, and any accepted label that the language lacks."""
        self._known = frame.probabilities or ()
        language, label = self._language, frame.label[:MAX_NAME_LENGTH]
        if not frame.accepted or label in language.no_signs or label in language.signs:
            return
        if label not in self._foreign and len(self._foreign) < MAX_FOREIGN_LABELS:
            self._foreign.append(label)

    @property
    def stop_problem(self) -> str | None:
        """Why no diver could stop the vehicle, if that is so."""
        signs = self._language.stop_signs
        if not signs:
            return "no sign stops the vehicle: the language has none in `immediate`"
        if self._known and not any(sign in self._known for sign in signs):
            return f"no sign stops the vehicle: the model lacks {', '.join(signs)}"
        return None

    @property
    def language_problem(self) -> str | None:
        """Why no diver could sign a message, if the model was made for another language."""
        return mismatch(self._language, self._known)

    @property
    def confirmation_warning(self) -> str | None:
        """Why no diver could confirm a message, if that is so."""
        if lacking := self._lacking(self._language.confirmation):
            return f"only an operator can confirm: the model lacks {', '.join(lacking)}"
        return None

    @property
    def lacking_signs_warning(self) -> str | None:
        """The language's signs that the model cannot read, if there are any."""
        if lacking := self._lacking(self._language.signs):
            return f"the model lacks these signs of the language: {', '.join(lacking)}"
        return None

    @property
    def foreign_labels_warning(self) -> str | None:
        """The accepted labels that are not in the language, if there were any."""
        labels = ", ".join(map(repr, self._foreign))
        return f"the language has no sign {labels}: add it to a language file" if labels else None

    def _lacking(self, signs: Collection[str]) -> list[str]:
        """Return the signs that the model cannot read. There are none if it lists no labels."""
        return [sign for sign in signs if sign not in self._known] if self._known else []
