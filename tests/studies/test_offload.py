from dataclasses import replace

import pytest

from madgp.examples import pendulums
from madgp.studies.benchmarks.offload import project
from madgp_boards import Resources, find_board
from madgp_golden.sets import primitive_set


@pytest.mark.long
def test_each_link_gets_a_line_and_ethernet_is_the_quicker():
    board = replace(find_board("ecpix5-85"), capacity=Resources(24_000, 28, 60))
    uart, ethernet = project(
        pendulums().to_numpy(), [board], primitive_set("mad04"), generations=20, samples=1
    )
    assert (uart["link"], ethernet["link"], ethernet["cores"]) == ("uart", "ethernet", 1)
    assert uart["link_s"] > 100 * ethernet["link_s"] > 0
    assert uart["chip_s"] == pytest.approx(ethernet["chip_s"], rel=0.1)
    assert 100 < ethernet["kB"] < 1000
