import threading
from queue import SimpleQueue

from fileio.background_loop import BackgroundLoop


def test_a_step_follows_each_wake_and_the_stop_even_if_they_come_during_a_step(monkeypatch):
    monkeypatch.setattr("fileio.background_loop._RETRY_SECONDS", 600)
    steps, may_end = SimpleQueue(), threading.Semaphore(0)

    def step():
        steps.put(threading.current_thread())
        may_end.acquire()

    loop = BackgroundLoop("tidying", step)
    loop.start()
    loop.wake()
    thread = steps.get(timeout=30)
    loop.wake()
    may_end.release()
    assert steps.get(timeout=30) is thread is not threading.current_thread()
    loop.stop()  # it returns although the step hangs
    may_end.release(2)
    thread.join(30)
    assert (thread.is_alive(), steps.qsize()) == (False, 1)


def test_it_steps_again_without_being_woken(monkeypatch):
    monkeypatch.setattr("fileio.background_loop._RETRY_SECONDS", 0.01)
    steps = threading.Semaphore(0)
    loop = BackgroundLoop("retrying", steps.release)
    loop.start()
    assert all(steps.acquire(timeout=30) for _ in range(3))
    loop.stop()
