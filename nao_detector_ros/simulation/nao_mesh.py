"""Convert the NAO of B-Human's simulator (`NaoV6H25.rsi3`) into a MuJoCo model.

The file is SimRobot's XML: a tree of bodies and hinges with triangle meshes, in which an element
may refer to another of the same tag by name.
"""

import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import mujoco
import numpy as np

from nao_detector_ros.simulation.sprite import Part
from onboard_common.errors import InputError

CAMERA_PITCHES = {"CameraTop": 1.2, "CameraBottom": 39.7}  # degrees below the head's axis

# The `Part` of a surface whose name matches the pattern. Any other surface is a joint.
_PARTS = {
    "MainSkin": Part.SHELL,
    "SecondarySkin": Part.TRIM,
    "Buton|eye|Hear": Part.LED,
    "Sonar|Pupil": Part.HOLE,
    r"\$": Part.JERSEY,
}


def load_nao(path: Path) -> mujoco.MjSpec:
    """Return a white robot whose body `torso` is free. A geom's first user value is its `Part`."""
    try:
        root = ElementTree.fromstring(re.sub("#.*", "", path.read_text("utf-8")))
        return _Builder(root).spec
    except (ElementTree.ParseError, UnicodeError, KeyError, ValueError) as error:
        raise InputError(f"{path}: not a SimRobot NAO ({type(error).__name__}: {error})") from None


def _offset(element: Element) -> list[float]:
    """Return an element's translation from its parent, in metres."""
    found = element.find("Translation")
    texts = ["0" if found is None else found.get(axis, "0") for axis in "xyz"]
    return [float(text.replace("mm", "e-3")) for text in texts]


class _Builder:
    """Walks the SimRobot tree, and adds what it finds to `spec`."""

    def __init__(self, root: Element) -> None:
        self._named = {(each.tag, each.get("name")): each for each in root.iter()}
        self.spec = mujoco.MjSpec()
        self.spec.nuser_geom = 1
        self.spec.compiler.boundmass = self.spec.compiler.boundinertia = 1e-3
        torso = self.spec.worldbody.add_body(name="torso")
        torso.add_freejoint(name="torso")
        self._add_children(self._named["Body", "Nao"], torso)

    def _follow(self, element: Element) -> Element:
        """Return the element that this one refers to, or else itself."""
        return self._named[element.tag, element.get("ref")] if element.get("ref") else element

    def _add_children(self, parent: Element, body: mujoco.MjsBody) -> None:
        """Add the meshes, hinges and cameras below `parent` to `body`."""
        for child in map(self._follow, parent):
            name = child.get("name", "")
            if child.tag in ("Appearance", "Body"):
                self._add_children(child, body)
            elif child.tag == "ComplexAppearance":
                self._add_surface(name, {each.tag: each for each in child}, body)
            elif child.tag == "Hinge":
                axis = {each.tag: each for each in child}["Axis"]
                link = body.add_body(pos=_offset(child))
                link.add_joint(name=name, axis=[float(axis.get(each, 0)) for each in "xyz"])
                self._add_children(child, link)
            elif name in CAMERA_PITCHES:
                pitch = np.radians(CAMERA_PITCHES[name])
                axes = [0, -1, 0, np.sin(pitch), 0, np.cos(pitch)]
                body.add_camera(name=name, pos=_offset(child), xyaxes=axes, fovy=44)

    def _add_surface(self, name: str, fields: dict[str, Element], body: mujoco.MjsBody) -> None:
        """Add one triangle mesh to `body`. `fields` holds the element's children by tag."""
        if self.spec.mesh(name) is None:
            vertices = np.array((self._follow(fields["Vertices"]).text or "").split(), float)
            corners = np.array((fields["Triangles"].text or "").split(), int)
            if "Normals" in fields:  # each corner is then a vertex and a normal
                corners = corners[::2]
            used, faces = np.unique(corners, return_inverse=True)
            self.spec.add_mesh(
                name=name,
                uservert=vertices.reshape(-1, 3)[used].ravel(),
                userface=faces,
                inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
            )
        surface = fields["Surface"].get("ref", "")
        part = next((p for words, p in _PARTS.items() if re.search(words, surface)), Part.JOINT)
        body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_MESH,
            meshname=name,
            rgba=[1, 1, 1, 1],
            contype=0,
            conaffinity=0,
            userdata=[part],
        )
