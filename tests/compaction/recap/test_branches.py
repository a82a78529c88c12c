import pytest

from .reading import call, recap, shell

ON_MAIN = shell("git status", "On branch main\nnothing to commit")


def branches(*steps):
    return [line.removeprefix("on branch: ") for line in recap(*steps) if line.startswith("on branch")]


@pytest.mark.parametrize(
    "step",
    [
        shell("git status", "On branch fix/cart\nnothing to commit"),
        shell("git status -sb", "## fix/cart...origin/main\n M cart.py"),
        shell("git switch -c fix/cart", "Switched to a new branch 'fix/cart'"),
        shell("git commit -m Mend", "[fix/cart 0a1b2c3] Mend\n 1 file changed"),
        shell("git status && gh pr checkout 7", "On branch main\nSwitched to branch 'fix/cart'"),
    ],
)
def test_the_branch_is_the_one_that_git_reported_last(step):
    assert branches(ON_MAIN, step) == ["fix/cart"]


def test_each_folder_has_its_own_branch():
    elsewhere = call("exec_command", {"cmd": "git status", "workdir": "/srv/trees/cart"}, "On branch fix/cart")
    assert branches(ON_MAIN, elsewhere) == ["main", "fix/cart (in /srv/trees/cart)"]


def test_no_branch_is_claimed_after_a_silent_switch_or_from_other_output():
    assert branches(ON_MAIN, shell("git checkout -q release")) == []
    assert branches(shell("cat notes.txt", "On branch old"), shell("git -C ../lib status", "On branch lib")) == []
