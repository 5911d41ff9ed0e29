from agent.products.false_calls import largest_cluster
from tests.support.station import record

HERE, NEAR, FAR = ("unknown", 100, 100), ("unknown", 108, 104), ("unknown", 300, 200)


def test_scattered_false_calls_and_two_at_one_place_are_no_cluster():
    assert largest_cluster([]) is None
    assert (
        largest_cluster([record("fail", calls) for calls in ([HERE, NEAR], [HERE], [FAR])]) is None
    )


def test_calls_gather_on_the_golden_board_and_those_with_no_other_call_are_offered():
    shifted = record("fail", [FAR], to_frame=[[1, 0, 200], [0, 1, 100]], serial="shifted")
    boards = [
        record("fail", [HERE, FAR], serial="two calls"),
        record("fail", [FAR], serial="elsewhere"),
        record("fail", [HERE], serial="here"),
        record("fail", [NEAR], serial="near"),
        shifted,
    ]
    boards[3].defects.confidence[0] = 0.99
    cluster = largest_cluster(boards)
    assert (cluster.xyxy, cluster.count) == ((100, 100, 120, 120), 4)
    assert [board.serial for board, _ in cluster.offered] == ["near", "here", "shifted"]
    assert cluster.offered[2][1] == (300, 200, 320, 220)
