import platform

import psutil
import pytest

from service.memory import release_freed_memory


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc needs it")
def test_holes_in_the_heap_go_back_to_the_system():
    blocks = [b"x" * 50_000 for _ in range(2000)]
    kept = blocks[::10]
    del blocks
    before = psutil.Process().memory_info().rss
    release_freed_memory()
    assert before - psutil.Process().memory_info().rss > 5 * 50_000 * len(kept)
