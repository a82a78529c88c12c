"""The headline figures as an SVG that reads on a light or a dark page."""

from .speed import Comparison

_PANEL_WIDTH = 270
_LONGEST_BAR = 170
_TEXT = "#768390"
_BARS = (("Rethread", "#2f81f7"), ("magpie-search", "#9aa4af"))


def chart(comparison: Comparison, peer_version: str) -> str:
    both = (comparison.ours, comparison.peer)
    panels = (
        ("Found in one call", "higher is better", "{:.0%}", [figures.found for figures in both]),
        ("Median search", "lower is better", "{:,.1f} ms", [figures.ranked.median for figures in both]),
        ("Import", "lower is better", "{:,.1f} s", [figures.import_seconds for figures in both]),
    )
    shapes = []
    for column, (title, direction, form, values) in enumerate(panels):
        x = 10 + column * _PANEL_WIDTH
        shapes.append(f'<text x="{x}" y="22"><tspan font-weight="600">{title}</tspan>, {direction}</text>')
        for row, ((name, colour), value) in enumerate(zip(_BARS, values, strict=True)):
            y, width = 54 + row * 46, max(_LONGEST_BAR * value / max(values), 2)
            shapes += (
                f'<text x="{x}" y="{y - 5}" font-size="12">{name}</text>',
                f'<rect x="{x}" y="{y}" width="{width:.0f}" height="20" rx="2" fill="{colour}"/>',
                f'<text x="{x + width + 6:.0f}" y="{y + 15}" font-weight="600">{form.format(value)}</text>',
            )
    caption = f"{comparison.size / 1e6:,.0f} MB of Claude Code transcripts, over stdio; magpie-search {peer_version}"
    shapes.append(f'<text x="10" y="148" font-size="12">{caption}</text>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {3 * _PANEL_WIDTH} 160" role="img" '
        f'font-family="system-ui, sans-serif" font-size="14" fill="{_TEXT}">\n'
        "<title>Rethread beside magpie-search</title>\n" + "\n".join(shapes) + "\n</svg>\n"
    )
