from dataclasses import replace

from agent.learning import jobs
from boards.images import encode_image
from models.folder import STARTER
from tests.support.boards import board, write_samples


def test_a_board_that_does_not_align_to_its_golden_picture_is_scored_without_it(tmp_path):
    samples = write_samples(tmp_path, 3)
    (golden := tmp_path / "golden.jpg").write_bytes(encode_image(board(0, 0, (320, 256), 1)[0]))
    (alone,) = jobs.score([STARTER], samples, 1)
    (paired,) = jobs.score([STARTER], [replace(one, golden=golden) for one in samples], 1)
    assert paired == alone and alone.map50 > 0.5
