import pytest

from .opencode import OpenCode1, OpenCode2
from .pi import Pi
from .scenario import survive_three_compactions


@pytest.mark.parametrize("client", [OpenCode1, OpenCode2, Pi])
def test_the_hint_arrives_beside_each_summary(start, client):
    driver = start(client)
    driver.set_up()
    survive_three_compactions(driver, summarised=True)


def test_reset(start):
    driver = start(Pi)
    driver.set_up("--reset")
    survive_three_compactions(driver, summarised=False)
