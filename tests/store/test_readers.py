import os
import shutil
import subprocess
import sys
import time
from collections import Counter

import pytest

import polyprep
from tests.support import contents, obey_permissions

LOOPING_WRITER = """
import itertools, sys, polyprep
for limit in itertools.cycle([3, 8]):
    polyprep.filter(sys.argv[1], max_items=limit)
"""
USING_A_DATASET = """
import os, sys, polyprep
dataset, run = sys.argv[1:]
assert not os.access(dataset, os.W_OK)
polyprep.train(dataset, run, epochs=1, feature_memory=0, text_encoder="none", image_encoder=os.environ["ENCODER"])
assert polyprep.evaluate(run)["auc"] is not None
assert polyprep.style(run).notna().all(axis=None)
"""


@pytest.mark.slow
def test_a_reader_beside_a_writer_gets_a_whole_version_or_is_told(own_dataset):
    def counts():
        dataset = polyprep.Dataset(own_dataset)
        return len(dataset.kept().rows), len(dataset.table("kept_items")), len(dataset.table("rejects"))

    versions = {polyprep.filter(own_dataset, max_items=limit) and counts() for limit in (3, 8)}
    seen, deadline = Counter(), time.monotonic() + 60
    with subprocess.Popen([sys.executable, "-c", LOOPING_WRITER, own_dataset]) as writer:
        try:
            while min(seen[key] for key in (*versions, "changed")) < 10 and time.monotonic() < deadline:
                try:
                    seen[counts()] += 1
                except polyprep.PolyprepError as error:
                    seen["changed" if "changed since it was opened" in str(error) else str(error)] += 1
        finally:
            writer.kill()
    assert seen.keys() == {*versions, "changed"}


def test_a_dataset_opened_before_a_commit_is_not_called_damaged(own_dataset):
    opened = polyprep.Dataset(own_dataset)
    polyprep.filter(own_dataset, max_items=3)
    with pytest.raises(polyprep.PolyprepError, match="changed since it was opened"):
        opened.table("kept_items")


def test_a_read_only_dataset_trains_evaluates_and_gives_styles(built, tiny_clip, tmp_path):
    dataset = shutil.copytree(built, tmp_path / "dataset")
    subprocess.run(["chmod", "-R", "a-w", dataset], check=True)
    used = subprocess.run(
        [sys.executable, "-c", USING_A_DATASET, dataset, tmp_path / "run"],
        env=os.environ | {"ENCODER": str(tiny_clip)},
        preexec_fn=obey_permissions,
        capture_output=True,
        text=True,
    )
    subprocess.run(["chmod", "-R", "u+w", dataset], check=True)
    assert used.returncode == 0, used.stderr
    assert contents(dataset) == contents(built)
