from tests.agents import rethread


def test_tokens_are_listed_without_their_secrets_and_revoked_by_number_or_label():
    secrets = [rethread("token", "create", *more).stdout.split()[0] for more in ([], ["laptop", "--owner", "ada"], [])]
    rethread("token", "revoke", "1")
    rethread("token", "revoke", "laptop")
    listing = rethread("token", "list").stdout
    assert not any(secret[9:15] in listing for secret in secrets)
    assert [("revoked" in line, '"default"' in line) for line in listing.splitlines()] == [
        (True, True),
        (True, False),
        (False, True),
    ]


def test_a_bad_owner_or_an_unknown_token_is_refused():
    assert "Choose another" in rethread("token", "create", "--owner", "", check=False).stderr
    assert "rethread token list" in rethread("token", "revoke", "7", check=False).stderr
