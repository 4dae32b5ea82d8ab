#!/bin/bash
# One shard of a sweep in each task of an array. It needs no server and no network.
#
#   sbatch examples/slurm/array.sbatch SPEC FOLDER
#
# Submit it from a shell in which `pacact` is on PATH, and again in the same way to resume.
# For a GPU in each task, add --gpus=1.

#SBATCH --job-name=pacact-sweep
#SBATCH --array=1-8
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@120

set -eu
# Many clusters set this to 1, which would hold the task to one core.
export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK"
# With exec the signal before the time limit reaches pacact, which saves its state.
exec pacact run "$1" --out "$2" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
