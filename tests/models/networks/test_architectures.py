from boards.samples import STARTER_CLASSES
from export.folder import export_folder
from models.inspector import Inspector
from models.networks.architectures import ARCHITECTURES, Architecture
from models.networks.starting_point import choose_start, random_start
from models.training.trainer import Trainer
from tests.support.boards import board, write_samples

TINY = {
    "backbone": [[-1, 1, "Conv", [16, 3, 2]]] * 3,
    "head": [[[-1], 1, "Detect", ["nc"]]],
}


def test_one_entry_is_enough_to_train_export_and_run_a_new_network(tmp_path, monkeypatch):
    entry = Architecture("tiny", TINY, stride=8, crop=64, batch=2, learning_rate=0.001)
    monkeypatch.setitem(ARCHITECTURES, "tiny", entry)
    assert choose_start(None, "tiny") is None
    start = random_start("tiny", STARTER_CLASSES, seed=0)
    trainer = Trainer(
        start.weights, "tiny", start.classes, write_samples(tmp_path, 2), scale=1, seed=0
    )
    assert len(trainer.run([0.001] * 2)) == 2
    facts = {"architecture": "tiny", "classes": start.classes, "scale": 1, "thresholds": {}}
    folder = export_folder(trainer.weights, tmp_path / "model", **facts)
    inspection = Inspector(folder).inspect(board(2, 0)[0])
    assert (inspection.verdict, inspection.reason) == ("pass", "")
