"""A robot's MJCF or URDF, cut down to its bodies, joints and shapes before MuJoCo sees it.

What is left names no file and no plugin, so MuJoCo opens nothing. Meshes are read by `CellFolder`, and handed over.
"""

from dataclasses import dataclass, field
from pathlib import PurePosixPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from pacact_engine.cells.folder import MAX_TEXT_MB, CellFolder
from pacact_engine.core.errors import PacactError

MAX_ELEMENTS = 5000
MAX_DEPTH = 60
MAX_INCLUDES = 20

_REFUSED = {
    "plugin": "which would load code",
    "attach": "which reads another model. Save the whole model from MuJoCo as one file",
    "replicate": "which multiplies bodies. Save the whole model from MuJoCo as one file",
    "composite": "which is not rigid",
    "flexcomp": "which is not rigid",
}
_IN_A_BODY = ("body", "frame", "joint", "freejoint", "inertial", "geom", "site")
_KEPT = {
    "mujoco": ("compiler", "default", "asset", "worldbody"),
    "default": ("default", "joint", "geom", "site", "mesh"),
    "asset": ("mesh",),
    "worldbody": ("body", "frame"),
    "body": _IN_A_BODY,
    "frame": _IN_A_BODY,
}
_KEPT_IN_URDF = {
    "robot": ("link", "joint"),
    "link": ("inertial", "collision"),
    "inertial": ("origin", "mass", "inertia"),
    "collision": ("origin", "geometry"),
    "geometry": ("box", "cylinder", "sphere", "capsule", "mesh"),
    "joint": ("origin", "parent", "child", "axis", "limit"),
}
_COMPILER_KEYS = ("angle", "eulerseq", "autolimits")


@dataclass
class RobotXml:
    """A model whose meshes have made-up file names."""

    path: PurePosixPath
    text: str = ""
    meshes: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By made-up name: the name as written, and the subfolder from which it counts."""

    def rename_mesh(self, written: str, start: str) -> str:
        """Note a mesh's file, and return the name to put in its place."""
        name = f"mesh{len(self.meshes)}.stl"
        self.meshes[name] = written, start
        return name

    def find_mesh(self, folder: CellFolder, name: str) -> PurePosixPath:
        """Return the file behind a made-up name."""
        written, start = self.meshes[name]
        if written.startswith("package://"):
            # A ROS package may lie anywhere in the folder, or be the folder itself, so its name is of no help.
            parts = folder.inside(written.removeprefix("package://"), str(self.path)).parts
            tails = ["/".join(parts[skipped:]) for skipped in range(len(parts))]
            places = [parent / tail for tail in tails for parent in self.path.parents]
            there = [place for place in places if (folder.root / place).is_file()]
            written, start = str(there[0] if there else places[0]), ""
        return folder.find(written, str(self.path), start)


class _NoDoctype(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ElementTree.ParseError("it has a DOCTYPE, whose entities are not read")


def _parse(folder: CellFolder, path: PurePosixPath) -> Element:
    parser = ElementTree.XMLParser(target=_NoDoctype())
    try:
        root = ElementTree.fromstring(folder.read(path, MAX_TEXT_MB), parser)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise PacactError(f"{path} cannot be read as XML: {error}") from None
    if any("xacro" in element.tag for element in root.iter()):
        raise PacactError(f"{path} is a xacro template. Run xacro on it, and name the URDF that it writes")
    return root


def _expand_includes(folder: CellFolder, root: Element, path: PurePosixPath) -> None:
    for _ in range(MAX_INCLUDES + 1):
        holder = next((element for element in root.iter() if element.find("include") is not None), None)
        if holder is None:
            return
        index = [child.tag for child in holder].index("include")
        included = folder.find(holder[index].get("file", ""), str(path), str(path.parent))
        holder[index : index + 1] = list(_parse(folder, included))
    raise PacactError(f"{path} has over {MAX_INCLUDES} includes, or includes itself")


def _prune(element: Element, kept: dict[str, tuple[str, ...]], path: PurePosixPath, depth: int = 0) -> None:
    if depth > MAX_DEPTH:
        raise PacactError(f"{path} nests over {MAX_DEPTH} deep")
    element[:] = [child for child in element if child.tag in kept.get(element.tag, ())]
    for child in element:
        _prune(child, kept, path, depth + 1)


def _clean_mjcf(root: Element, robot: RobotXml) -> None:
    for element in root.iter():
        if element.tag in _REFUSED:
            raise PacactError(f"{robot.path} has a <{element.tag}>, {_REFUSED[element.tag]}")
    _prune(root, _KEPT, robot.path)
    given: dict[str, str] = {}
    for compiler in root.findall("compiler"):
        given |= compiler.attrib
        compiler.attrib = {key: value for key, value in compiler.items() if key in _COMPILER_KEYS}
    mesh_folder = given.get("meshdir", given.get("assetdir", "")).replace("\\", "/")
    for element in root.iter():
        for key in ("material", "content_type"):
            element.attrib.pop(key, None)
        if (written := element.get("file")) is not None:
            path = PurePosixPath(written.replace("\\", "/"))
            element.set("name", element.get("name", path.stem))
            name = path.name if given.get("strippath") == "true" else written
            element.set("file", robot.rename_mesh(name, str(robot.path.parent / mesh_folder)))


def _clean_urdf(root: Element, robot: RobotXml) -> None:
    _prune(root, _KEPT_IN_URDF, robot.path)
    for mesh in root.iter("mesh"):
        mesh.set("filename", robot.rename_mesh(mesh.get("filename", ""), str(robot.path.parent)))


def read_robot_xml(folder: CellFolder, name: str) -> RobotXml:
    """Read a robot's file, and refuse one that asks for code or is past the limits."""
    robot = RobotXml(folder.find(name, "robot"))
    root = _parse(folder, robot.path)
    if root.tag == "mujoco":
        _expand_includes(folder, root, robot.path)
        _clean_mjcf(root, robot)
    elif root.tag == "robot":
        _clean_urdf(root, robot)
    else:
        raise PacactError(
            f"{robot.path} starts with <{root.tag}>. MJCF starts with <mujoco>, and URDF with <robot>"
        )
    if sum(1 for _ in root.iter()) > MAX_ELEMENTS:
        raise PacactError(f"{robot.path} has over {MAX_ELEMENTS:,} elements in its bodies, joints and shapes")
    robot.text = ElementTree.tostring(root, encoding="unicode")
    return robot
