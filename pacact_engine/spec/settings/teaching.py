"""Settings of the teaching that PAC-ACT+ starts with."""

from pacact_engine.spec.fields import Count, Number, Settings, setting


class Teaching(Settings):
    """PAC-ACT+ first lets ACT learn from a teacher that is fitted to the demonstrations' true states."""

    steps: Count = setting(90_000, "Budget", "0: no teaching.", "control steps", ge=0, le=10**9)
    weak_factor: Number = setting(
        1.6,
        "Factor for a weak start",
        "On the budget, if ACT fails over a tenth of its validation.",
        ge=1,
        le=100,
    )
    teacher_width: Count = setting(128, "Teacher's width", "Of its two hidden layers.", ge=8, le=2048)
    teacher_updates: Count = setting(
        2000, "Teacher's updates", "On the demonstrations.", "gradient steps", ge=1, le=100_000
    )
    environments: Count = setting(64, "Environments", "Simulated side by side.", ge=1, le=1024)
    student_share: Number = setting(
        0.5,
        "Student's share",
        "Of the environments, after the first quarter. The teacher drives the rest.",
        ge=0,
        le=1,
    )
    approach_share: Number = setting(
        0.3,
        "Approach share",
        "Of the environments, those that start again at the first region, which is hardest to find.",
        ge=0,
        le=1,
    )
    top_speed: Number = setting(
        4.0, "Top speed", "Each chunk is played at a speed from 1 to this.", ge=1, le=50
    )
    noise_xy_mm: Number = setting(0.7, "Noise in the plane", "SD of each chunk's drift.", "mm", ge=0, le=20)
    noise_z_mm: Number = setting(0.15, "Noise in height", "The same, for height.", "mm", ge=0, le=20)
    patience: Count = setting(
        60,
        "Patience",
        "An episode ends after this long without a new region.",
        "control steps",
        ge=1,
        le=10_000,
    )
    epochs: Count = setting(2, "Epochs", "Passes over each lesson of 8 chunks an environment.", ge=1, le=64)
    batch_size: Count = setting(32, "Batch size", "Samples in each update.", "chunks", ge=1, le=4096)
    learning_rate: Number = setting(
        1e-3, "Learning rate", "Adam's peak rate, on a cosine schedule.", gt=0, le=1e6
    )
    validations: Count = setting(
        1, "Validations", "Evenly spaced; each gives a candidate checkpoint.", ge=1, le=1000
    )
