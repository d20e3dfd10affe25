#!/bin/bash
# One study as a SLURM job array, then a job that completes and summarises it:
#   id=$(sbatch --parsable job_array.sbatch study.toml results/study)
#   sbatch --dependency=afterany:$id --wrap "estimax run study.toml --out results/study"
#SBATCH --array=0-31
#SBATCH --cpus-per-task=4
#SBATCH --mem=4G
#SBATCH --time=01:00:00
set -euo pipefail

estimax run "$1" --out "$2" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT"
