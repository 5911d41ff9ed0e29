import re

import numpy as np
import pytest
import zxingcpp

from agent.capture import serials


@pytest.mark.parametrize("pattern", [None, re.compile(r"\x1dS(\w+)")])
def test_the_camera_reads_the_serial_that_a_hand_scanner_sends(pattern):
    sent = "[)>\x1e06\x1dP4711\x1dS0042\x1e\x04"
    code = np.array(zxingcpp.create_barcode(sent, zxingcpp.DataMatrix).to_image(scale=4))
    [found] = serials.read_codes(np.dstack([np.pad(code, 20, constant_values=255)] * 3), pattern)
    assert found.serial == serials.from_code(sent, pattern)
    assert found.serial == ("0042" if pattern else "[)>06P4711S0042")
