import json

import numpy as np

from benchmarks import niid_mnist


def test_each_strategy_fills_its_cell_and_a_finished_cell_is_kept(tmp_path, capsys):
    rng = np.random.default_rng(0)
    shapes = rng.integers(2, size=(10, 4, 4)).repeat(7, axis=1).repeat(7, axis=2) * 255
    labels = np.arange(40) % 10
    images = shapes[labels].astype(np.uint8)
    np.savez(tmp_path / "d.npz", x_train=images, y_train=labels, x_test=images, y_test=labels)
    options = ["--rounds", "2", "--partitions", "labels-2"]
    arguments = [str(tmp_path / "d.npz"), "--out", str(tmp_path), *options]
    niid_mnist.main(arguments)
    first = capsys.readouterr()
    assert first.err.count("round") == 8 and "diverged" not in first.out
    curve = json.loads(next(tmp_path.glob("*fedavg*")).read_text())["accuracy"]
    assert f"| labels-2 | {max(curve):.2f} (96.86)" in first.out
    niid_mnist.main(arguments)
    assert capsys.readouterr() == (first.out, "")
