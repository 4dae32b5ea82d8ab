"""Reading a cell's files: what is accepted, and how each fault is named."""

import mujoco
import numpy as np
import pytest
import trimesh

from pacact_engine.cells.building import build_cell
from pacact_engine.cells.folder import CellFolder
from pacact_engine.cells.part import read_part
from pacact_engine.cells.path_file import read_path
from pacact_engine.cells.robot import read_robot
from pacact_engine.core.errors import PacactError
from pacact_engine.robots.chain import tool_frames
from tests.cell_files import EXAMPLE, MAKE_PARTS, replace_in, write_cell


def read(reader, folder):
    source = CellFolder(folder)
    return reader(source, source.cell_file())


def refusal(folder, reader=None):
    with pytest.raises(PacactError) as error:
        read(reader, folder) if reader else build_cell(CellFolder(folder))
    return str(error.value)


def write_urdf(folder, mesh="package://arm_description/meshes/link.stl", scale="0.001 0.001 0.001"):
    """Seven joints about z and y in turn, 150 mm apart, and a finger that is no part of the arm."""
    (folder / "ros" / "meshes").mkdir(parents=True)
    (folder / "ros" / "urdf").mkdir()
    trimesh.creation.box((40, 40, 100)).export(folder / "ros" / "meshes" / "link.stl")
    shapes = f"""<visual><geometry><mesh filename="package://arm_description/absent.dae"/></geometry></visual>
      <collision><geometry><mesh filename="{mesh}" scale="{scale}"/></geometry></collision>"""
    parts = [f'<link name="link{index}">{shapes}</link>' for index in range(8)]
    for index in range(7):
        parts.append(f"""<joint name="j{index}" type="revolute"><origin xyz="0 0 0.15"/>
          <parent link="link{index}"/><child link="link{index + 1}"/><axis xyz="0 {index % 2} {1 - index % 2}"/>
          <limit lower="-2" upper="2.5" effort="1" velocity="1"/></joint>""")
    parts.append("""<link name="tool0"/><link name="finger"/>
      <joint name="f" type="fixed"><origin xyz="0 0 0.05"/><parent link="link7"/><child link="tool0"/></joint>
      <joint name="g" type="prismatic"><parent link="link7"/><child link="finger"/><limit upper="1"/></joint>""")
    (folder / "ros" / "urdf" / "arm.urdf").write_text(f'<robot name="arm">{"".join(parts)}</robot>')
    return write_cell(folder, robot="ros/urdf/arm.urdf", flange="tool0")


def test_the_examples_part_is_the_one_that_its_script_makes(tmp_path):
    MAKE_PARTS["write_part"]("dome", tmp_path)
    assert (tmp_path / "dome.csv").read_text() == (EXAMPLE / "dome.csv").read_text()
    made, kept = (trimesh.load_mesh(folder / "dome.stl") for folder in (tmp_path, EXAMPLE))
    assert made.volume == pytest.approx(kept.volume) and made.is_watertight


def test_the_chain_moves_as_mujoco_moves_the_users_model():
    chain = read(read_robot, EXAMPLE).chain
    model = mujoco.MjModel.from_xml_path(str(EXAMPLE / "arm.xml"))
    data = mujoco.MjData(model)
    for joints in np.random.default_rng(0).uniform(-1.5, 1.5, (5, 6)):
        data.qpos = joints
        mujoco.mj_kinematics(model, data)
        pointing = data.site("flange").xmat.reshape(3, 3)[:, 2]
        expected = [*(data.site("flange").xpos + 0.12 * pointing), *-pointing[:2]]
        np.testing.assert_allclose(chain.pose(joints), expected, atol=1e-8)


def test_a_urdf_of_seven_joints_is_read_and_solved(tmp_path):
    robot = read(read_robot, write_urdf(tmp_path))
    assert [link.joint for link in robot.links] == [f"j{index}" for index in range(7)]
    assert robot.chain.ranges_rad == ((-2, 2.5),) * 7
    np.testing.assert_allclose(robot.chain.tip(np.zeros(7)), [0, 0, 7 * 0.15 + 0.05 + 0.12], atol=1e-9)
    np.testing.assert_allclose(np.ptp(robot.hulls[3].points_m, axis=0), [0.04, 0.04, 0.1], atol=1e-6)

    near = np.array([[0, 0.6, 0, 1.4, 0, 1.1, 0]])
    pose = robot.chain.pose(near) + np.array([0.01, -0.02, 0.01, 0.2, -0.1])
    frames = tool_frames(pose[:, 3:]) @ np.diag([-1, -1, 1])
    solved = robot.chain.solve(pose[:, :3], frames, near, near, iterations=12)
    np.testing.assert_allclose(robot.chain.pose(solved), pose, atol=1e-6)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"mesh": "package://arm_description/../../../link.stl"}, "outside the cell's folder"),
        ({"mesh": "file:///link.stl"}, "outside the cell's folder"),
        ({"mesh": "package://arm_description/meshes/Link.STL"}, "is missing. There is ros/meshes/link.stl"),
        ({"scale": "1 1 1"}, "a shape of link0 is 100 m across"),
    ],
)
def test_a_urdfs_mesh_must_be_inside_and_in_metres(tmp_path, keys, words):
    assert words in refusal(write_urdf(tmp_path / "cell", **keys), read_robot)


_MESH = '<asset><mesh name="m" file="{}"/></asset><worldbody><body><geom type="mesh" mesh="m"/></body>'


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("<worldbody>", _MESH.format("../outside.stl"), "names ../outside.stl, which is outside"),
        ("<worldbody>", _MESH.format("link.stl"), "names link.stl, which is outside"),
        ("<worldbody>", '<compiler meshdir=".."/>' + _MESH.format("outside.stl"), "which is outside"),
        ("<worldbody>", _MESH.format("absent.stl"), "arm.xml names absent.stl, which is missing"),
        ("<worldbody>", '<include file="../outside.stl"/><worldbody>', "which is outside"),
        ("<worldbody>", '<include file="arm.xml"/><worldbody>', "includes itself"),
        ("<worldbody>", '<extension><plugin plugin="mujoco.pid"/></extension><worldbody>', "would load code"),
        ("<mujoco ", '<!DOCTYPE mujoco [<!ENTITY a "b">]><mujoco ', "DOCTYPE"),
        ("</mujoco>", "", "arm.xml cannot be read as XML: no element found: line"),
        ('<joint name="wrist_roll" axis="0 0 1"/>', "", "has 5 joints between its base and flange (waist,"),
        ('name="elbow"', 'name="elbow" type="slide"', "the joint elbow is not revolute"),
        ('name="flange"', 'name="flanges"', "flange: arm.xml has no body or site flange. It has: flanges"),
        ('pos="0 0 0.3"', 'pos="0 0 300"', "Its lengths must be in metres"),
        ('size="0.04"', 'size="big"', "arm.xml is refused by MuJoCo"),
    ],
)
def test_a_robots_fault_is_named(tmp_path, old, new, words):
    folder = write_cell(tmp_path / "cell")
    trimesh.creation.box().export(tmp_path / "outside.stl")
    (folder / "link.stl").symlink_to(tmp_path / "outside.stl")
    replace_in(folder / "arm.xml", old, new)
    assert words in refusal(folder, read_robot)


def test_what_a_robot_has_only_for_show_is_never_opened(tmp_path):
    shown = """<asset><texture name="t" type="2d" file="../absent.png"/><material name="paint" texture="t"/>
      <mesh file="absent.obj"/></asset><worldbody><body><geom type="mesh" mesh="absent" material="paint"
      contype="0" conaffinity="0"/></body>"""
    replace_in(write_cell(tmp_path) / "arm.xml", "<worldbody>", shown)
    assert read(read_robot, tmp_path).chain == read(read_robot, EXAMPLE).chain


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"path": "paths/edge.csv"}, "cell.yaml: path names paths/edge.csv, which is missing"),
        ({"robot": "../arm.xml"}, "cell.yaml: robot names ../arm.xml, which is outside"),
        ({"tool": {"lenght_mm": 90}}, "cell.yaml: tool.lenght_mm: is not a setting. Did you mean length_mm?"),
        ({"force_n": {"min": 30}}, "cell.yaml: force_n: min must be at most a quarter of max"),
        ({"part_keys": {"position_m": [0.4, 0]}}, "cell.yaml: part.position_m: must be three numbers"),
        ({"part_keys": {"units": "m"}}, "plate.stl is 64,000 mm across"),
        ({"part_keys": {"rotation_deg": [65, 0, 0]}}, "the surface is 65 degrees from level"),
        (
            {"part_keys": {"position_m": [0.9, 0, 0]}},
            "The arm cannot reach the approach to plate.csv, line 2",
        ),
        (
            {"part_keys": {"position_m": [0.58, 0, 0], "range_mm": 40}},
            "with the part shifted by +40 mm in x and -40 mm in y: the tool stays",
        ),
    ],
)
def test_a_fault_in_cell_yaml_is_named(tmp_path, changes, words):
    assert words in refusal(write_cell(tmp_path, "plate", **changes))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y,z\n-16,-10,8\n0,-10,11\n12,-10,8", "plate.csv, line 3 (0, -10, 11) is 3.0 mm off the surface"),
        ("x,y,z\n0,-15,8\n\n0,15,8", "plate.csv, between lines 2 and 4 is 6.0 mm off the surface"),
        ("x,y,z\n-0.016,-0.01,0.008\n0.012,-0.01,0.008", "is 0.028 mm long"),
        ("x,y,z\n-16,-10,8\n12,ten,8", "plate.csv, line 3: y must be a number"),
        ("x,y,z\n-16,-10,8\n12,5,-10,8", "plate.csv, line 3, has 4 values, and the header 3"),
        ("x,y,z\n-16,-10,8\n#DIV/0!,-10,8\n12,-10,8", "plate.csv, line 3: x must be a number"),
        ("x (m),y (m),z (m)\n0,0,0\n1,1,1", "is in m, and must be in the part's units"),
        ("-16,-10,8\n12,-10,8", "needs a first line that names its columns"),
    ],
)
def test_a_fault_in_the_path_is_named_with_its_line(tmp_path, text, words):
    (write_cell(tmp_path, "plate") / "plate.csv").write_text(text)
    assert words in refusal(tmp_path, read_part)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffX;Y;Z\r\n-16,5;-10;8\r\n;;\r\n12;-10;8\r\n",
        'Edge of the slot\n\nid,z [mm],"x_mm",y (mm),note\n1,8,-16.5,-10,"a, b"\n2, 8, 12, −10,\n',
        "# x\ty\tz\n-16.5\t-1e1\t8\n# the end\n12\t-10\t8",
    ],
)
def test_a_path_reads_the_same_however_it_was_saved(tmp_path, text):
    (write_cell(tmp_path, "plate") / "plate.csv").write_bytes(text.encode())
    assert read(read_path, tmp_path).points.tolist() == [[-16.5, -10, 8], [12, -10, 8]]


def test_a_part_reads_the_same_in_inches_as_obj_and_inside_out(tmp_path):
    usual = read(read_part, write_cell(tmp_path, "groove")).route
    mesh, path = MAKE_PARTS["groove"]()
    trimesh.Trimesh(mesh.vertices / 25.4, mesh.faces[:, ::-1]).export(tmp_path / "inches.obj")
    np.savetxt(tmp_path / "inches.csv", path / 25.4, delimiter=",", header="x,y,z")
    write_cell(tmp_path, part_keys={"mesh": "inches.obj", "units": "in"}, path="inches.csv")
    np.testing.assert_allclose(read(read_part, tmp_path).route.path_mm, usual.path_mm, atol=0.02)


def write_beside_a_wall(folder, gap_mm, height_mm, **changes):
    wall = trimesh.creation.box(bounds=[[-30, gap_mm, 5], [30, gap_mm + 5, 5 + height_mm]])
    floor = trimesh.creation.box(bounds=[[-30, -20, 0], [30, 30, 5]])
    write_cell(folder, "plate", **changes)
    (floor + wall).export(folder / "plate.stl")
    (folder / "plate.csv").write_text("x,y,z\n-15,0,5\n15,0,5")
    return folder


def test_a_collision_is_named_with_its_place(tmp_path):
    tip = refusal(write_beside_a_wall(tmp_path, 0.7, 10))
    assert "At plate.csv, line 2 (-15, 0, 5) the tool's tip collides with the sides of plate.stl" in tip

    roof = trimesh.creation.box(bounds=[[5, -10, 25], [30, 10, 28]])
    (trimesh.load_mesh(write_beside_a_wall(tmp_path, 9, 23) / "plate.stl") + roof).export(
        tmp_path / "plate.stl"
    )
    rod = refusal(tmp_path)
    assert (
        "The tool collides with plate.stl" in rod and "above its tip, at plate.csv, line 3 (15, 0, 5)" in rod
    )

    hand = refusal(write_beside_a_wall(tmp_path, 15, 40, tool={"length_mm": 25}, part_keys={"range_mm": 0}))
    assert "The arm's hand collides with plate.stl at the approach to plate.csv, line 2" in hand
