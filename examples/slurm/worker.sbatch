#!/bin/bash
# A worker that takes a server's queued jobs, and gives its node back when none is left.
#
#   sbatch examples/slurm/worker.sbatch
#
# Submit it from a shell in which `pacact` is on PATH, and the server's PACACT_* variables are exported.
# For a GPU, add --gpus=1. For four workers, add --array=1-4.

#SBATCH --job-name=pacact-worker
#SBATCH --cpus-per-task=8
#SBATCH --mem=16G
#SBATCH --time=04:00:00
#SBATCH --signal=B:TERM@120

set -eu
# Many clusters set this to 1, which would hold the worker to one core.
export OMP_NUM_THREADS="$SLURM_CPUS_PER_TASK"
# With exec the signal before the time limit reaches pacact, which saves its jobs' state and queues them again.
exec pacact worker --exit-when-idle
