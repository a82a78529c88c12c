import pytest
from hypothesis import given
from hypothesis import strategies as st

from rethread.storage.search.marks import marks
from rethread.storage.search.text.words import fold


@pytest.mark.parametrize(
    ("snippet", "query", "forms", "marked"),
    [
        ("a.b a-b A.B", "a.b", [], ["a.b"]),
        ("Ports, not the export port", "port", ["port", "ports"], ["Ports", "port"]),
        ("Straße zum Café", "cafe", ["cafe"], ["Café"]),
        ("fix the cart, then the till", "fix the cart", ["fix", "cart"], ["fix the cart"]),
        ("先迁移数据库再说", "数据库", ["数  据", "据  库"], ["数据库"]),
    ],
)
def test_the_marks_cover_what_matched(snippet, query, forms, marked):
    assert [snippet[start:end] for start, end in marks(snippet, query, forms)] == marked


@given(st.text("aß 数é\u0301ﬁ.", max_size=30), st.text("aß 数éf", min_size=1, max_size=5))
def test_marks_are_in_order_and_within_the_snippet(snippet, query):
    edges = [edge for mark in marks(snippet, query, fold(query).split()) for edge in mark]
    assert edges == sorted(edges)
    assert all(0 <= edge <= len(snippet) for edge in edges)
