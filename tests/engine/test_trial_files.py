import av
import numpy as np
import pytest

from pacact_engine.core.errors import PacactError
from pacact_engine.data import video
from pacact_engine.data.trials.folders import read_trials
from pacact_engine.data.trials.force_logs import ForceLog, read_force_log
from tests.teleoperated import CAMERA, FPS, episodes, written

LOG = "time_s,fx,fy,fz\n0,0,0,0\n0.01,3,4,0\n0.02,0,0,-12.5\n"
LBF = 4.4482216152605
SAME_LOGS = {
    "plain": LOG,
    "six axes in another order": "Tx,Ty,Tz,Fz,Fy,Fx,t\n9,9,9,0,0,0,5\n9,9,9,0,4,3,5.01\n9,9,9,-12.5,0,0,5.02",
    "German Excel": "\ufeffTime (s);Fx (N);Fy (N);Fz (N)\r\n0;0;0;0\r\n;;;\r\n0,01;3;4;0\r\n0,02;0;0;−12,5\r\n",
    "milliseconds and kN": "time_ms\tFx [kN]\tFy [kN]\tFz [kN]\n0\t0\t0\t0\n10\t.003\t4e-3\t0\n20\t0\t0\t-0.0125",
    "a row of units": "Time,Force X,Force Y,Force Z\nms,mN,mN,mN\n0,0,0,0\n10,3000,4000,0\n20,0,0,-12500",
    "units above": f"Force Units: lbf\nRate: 100\n\nt, Fx, Fy, Fz\n"
    f"0,0,0,0\n.01,{3 / LBF},{4 / LBF},0\n.02,0,0,{12.5 / LBF}",
    **{
        comment: f"# {comment}\nt,fx,fy,fz\n0,0,0,0\n.01,{3 / LBF},{4 / LBF},0\n.02,0,0,{12.5 / LBF}"
        for comment in (
            "Units: lbf",
            "time in s, force in lbf, torque in N-m",
            "S/N 12, range 5 kN, forces [LBF]",
        )
    },
    "a torque's unit above": "# torques in lbf-in\n" + LOG,
    "ROS 1": "%time,field.header.seq,field.wrench.force.x,field.wrench.force.y,field.wrench.force.z\n"
    "1700000000000000000,1,0,0,0\n1700000000010000000,2,3,4,0\n1700000000020000000,3,0,0,12.5",
    "ROS 2": "stamp.sec,stamp.nanosec,force.x,force.y,force.z\n7,990000000,0,0,0\n8,0,3,4,0\n8,10000000,0,0,12.5",
    "UR's RTDE": "timestamp actual_TCP_force_0 actual_TCP_force_1 actual_TCP_force_2\n"
    "1 0 0 0\n1.01 3 4 0\n1.02 0 0 12.5",
    "dates": "timestamp,fx,fy,fz\n2026-03-01 23:59:59.99,0,0,0\n"
    "2026-03-02T00:00:00,3,4,0\n2026-03-02 00:00:00.01,0,0,12.5",
    "no header": "# saved by numpy\n0 0 0 0\n1e-2 3 4 0\n2e-2 0 0 12.5\n",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("name", SAME_LOGS)
def test_a_force_log_reads_the_same_however_it_was_saved(tmp_path, name, encoding):
    (path := tmp_path / "log.csv").write_bytes(
        SAME_LOGS[name].removeprefix("\ufeff" * (encoding != "utf-8")).encode(encoding)
    )
    log = read_force_log(path)
    assert log.times_s == pytest.approx([0, 0.01, 0.02], abs=1e-6)
    assert log.force_n == pytest.approx([0, 5, 12.5])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("time,fx,fy,fz\n0,0,0,0\n10,1,1,1", "rises by 10 a sample, and has no unit"),
        ("time_s,fx,fy\n0,0,0\n1,1,1", "needs one column Fz, and has 0"),
        ("fx,fy,fz\n0,0,0\n1,1,1", "no column of time"),
        ("time_s,x,y,z\n0,0,0,0\n1,1,1,1", "no header that names time, Fx, Fy and Fz"),
        ("time_s,Fx (V),Fy (V),Fz (V)\n0,0,0,0\n1,1,1,1", "the unit of Fx .V. is v"),
        (LOG + "0.015,0,0,0", "line 5: its time goes backwards"),
        (LOG + "\n0.03,0,OVER,0", "line 6: 'OVER' is not a number"),
        (LOG + "0,03,0,0,1,5", "line 5: it has 6 cells, and the header 4"),
        ('time_s,fx,fy,fz\n0,0,0,0\n1,"1,234",0,0', "line 3: '1,234' may have a decimal comma or thousands"),
        (LOG + "0.03,0,0,4000000", "reaches 4,000,000 N. If those are the sensor's counts"),
        ("# Units: kN or lbf\n" + LOG, "names kn and lbf above its header"),
        ("time_s,fx,fy,fz\n", "holds 0 samples"),
    ],
)
def test_a_force_log_that_would_need_a_guess_is_refused_with_the_cause(tmp_path, text, words):
    (path := tmp_path / "log.csv").write_text(text)
    with pytest.raises(PacactError, match=words):
        read_force_log(path)


def test_a_spike_between_two_control_steps_is_that_steps_peak_and_no_reading():
    force_n = np.ones(300)
    force_n[[99, 150]] = 2, 80
    by_step = ForceLog(np.arange(300) / 1000, force_n).by_control_step(10)
    assert by_step.tolist() == [[2, 2], [1, 80], [1, 1]]


def trials_of(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_trials(folder, 100, folder / ".cut")


def test_a_folder_as_a_lab_keeps_it(tmp_path):
    listing = (
        "Results;;;;\nMonday;;;;\n\nTrial #;Result;Duration (s);Comments;Operator\n"
        '1;Success;12,5;;A\n2;success_with_help;1:05;"nudged;\ntwice";\n;;;;\n'
        "3;TIMEOUT;2 min;힘;\n4;E-Stop;;;\n5;Missing observation;n/a;;\n10; intervention ;3\n11;fail;0;;\n"
    )
    logs = {"day/forces/trial_01.csv": LOG, "day/trial-10/force.CSV": LOG + "0.03,nan,,\n", "day/4.csv": LOG}
    litter = {"day/README.txt": "Results", "__MACOSX/day/._4.csv": "\0"}
    trials = trials_of(tmp_path, {"day/Monday.csv": listing, **logs, **litter})
    assert [
        (trial.name, trial.outcome, trial.duration_s, trial.notes, bool(trial.forces)) for trial in trials
    ] == [
        ("1", "success", 12.5, "Operator: A", True),
        ("2", "success with help", 65, "nudged;\ntwice", False),
        ("3", "time-out", 120, "힘", False),
        ("4", "safety stop", 0.02, "", True),
        ("5", "missing observation", None, "", False),
        ("10", "intervention", 3, "", True),
        ("11", "other failure", 0, "", False),
    ]
    assert trials[5].remarks == [
        "Its force log has 1 sample without a value.",
        "It took 3.0 s, and its force log 0.0 s.",
    ]


def test_help_that_is_kept_in_a_column_of_its_own_is_no_unaided_success(tmp_path):
    trials = trials_of(tmp_path, {"trials.csv": "success,interventions\n1,0\n1,2\n0,1\n0,\n"})
    assert [trial.outcome for trial in trials] == [
        "success",
        "success with help",
        "intervention",
        "other failure",
    ]


def test_a_row_names_its_log_by_a_path_on_another_machine(tmp_path):
    listing = "success,force_log\n1,C:\\lab\\B\\Log.csv\n0,a/log.csv\n"
    trials = trials_of(
        tmp_path, {"trials.csv": listing, "a/log.csv": LOG, "b/log.csv": LOG.replace("12.5", "70")}
    )
    assert [(trial.outcome, trial.forces.by_step.max()) for trial in trials] == [
        ("success", 70),
        ("other failure", 12.5),
    ]


@pytest.mark.parametrize(
    ("files", "words"),
    [
        (
            {"trials.csv": "trial,outcome\n1,success\n2,\n"},
            "^trials.csv, line 3: the outcome '' is not one of: success, ",
        ),
        ({"trials.csv": "trial,outcome\n1,success?\n"}, "line 2: the outcome 'success.'"),
        ({"trials.csv": "trial,outcome\n1,success\n1,time-out\n"}, "line 3: trial 1 is on line 2 too"),
        ({"trials.csv": "outcome,duration\nsuccess,-3\n"}, "line 2: the duration '-3' is not a duration"),
        ({"trials.csv": 'outcome,notes\nsuccess,"5 mm\ntime-out,\n'}, "line 2: its quotes do not match"),
        ({"trials.csv": "1,success\n2,time-out\n"}, "has no header with a column `outcome`"),
        ({"trials.csv": "outcome,Outcome\nsuccess,time-out\n"}, "two columns"),
        (
            {"trials.csv": "outcome,notes\nsuccess,Öl\n".encode("cp1252")},
            "not in UTF-8. Save it as CSV UTF-8",
        ),
        ({"trials.csv": "outcome,force\nsuccess,a.csv\n"}, "line 2: the folder has no a.csv"),
        ({"trials.csv": "outcome\nsuccess\n", "2.csv": LOG}, "^2.csv belongs to no trial"),
        (
            {"trials.csv": "outcome\nsuccess\n", "1.csv": LOG, "force_1.csv": LOG},
            "both 1.csv and force_1.csv",
        ),
        ({"trials.csv": "outcome\nsuccess\n", "1.mp4": "text"}, "^1.mp4 cannot be decoded"),
        ({"trials.xlsx": "PK"}, "is a spreadsheet. Save it as trials.csv"),
    ],
)
def test_no_trial_or_file_is_dropped_in_silence(tmp_path, files, words):
    with pytest.raises(PacactError, match=words):
        trials_of(tmp_path, files)


@pytest.fixture
def rollouts():
    recorded = episodes(4, camera=True)
    for index, frames in enumerate(recorded):
        last = np.arange(len(frames["action"]))[::-1] == 0
        frames["next.success"] = last & (index < 2)
        frames["intervention"] = last[::-1] & (index % 2 == 1)
        frames["observation.wrench"] = np.outer(last, [0, 3 * index, 4 * index, 9, 9, 9]).astype(np.float32)
    return recorded


def test_a_lerobot_recording_gives_outcomes_durations_forces_and_videos(tmp_path, rollouts):
    dataset = written(tmp_path, rollouts)
    frames = np.concatenate([own[CAMERA] for own in rollouts])
    # With B-frames, and keyframes that do not fall on the episodes' starts.
    video.encode(dataset.clips(CAMERA)[0].path, frames, frames.shape[1:], FPS, lossless=False)
    trials = trials_of(tmp_path, {})
    assert [trial.outcome for trial in trials] == [
        "success",
        "success with help",
        "other failure",
        "intervention",
    ]
    assert [trial.duration_s for trial in trials] == [len(own["action"]) / FPS for own in rollouts]
    assert [trial.forces.by_step.max() for trial in trials] == [0, 5, 10, 15]
    assert read_force_log(trials[3].force_file).force_n.max() == 15
    with av.open(trials[2].video_file) as container:
        shown = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    whole = list(video.decode(*dataset.clips(CAMERA)[2], FPS))
    assert np.array_equal(shown[: len(whole)], whole)
    assert len(shown) <= len(whole) + 4


def test_a_recording_without_outcomes_takes_them_from_a_csv_of_all_its_episodes(tmp_path, rollouts):
    written(tmp_path, [{"action": own["action"]} for own in rollouts])
    with pytest.raises(PacactError, match="csv with the columns episode and outcome"):
        trials_of(tmp_path, {})
    listing = "episode,outcome\n3,safety stop\n0,success\n1,time-out\n"
    with pytest.raises(PacactError, match="no row for episode 2"):
        trials_of(tmp_path, {"trials.csv": listing})
    trials = trials_of(tmp_path, {"trials.csv": listing + "2,success\n"})
    assert [trial.outcome for trial in trials] == ["success", "time-out", "success", "safety stop"]
