"""A small bar chart, as plain SVG."""

from collections.abc import Mapping
from html import escape

_WIDTH, _LABEL_WIDTH, _BAR_WIDTH, _ROW_HEIGHT = 560, 90, 400, 24


def bars(title: str, groups: Mapping[str, Mapping[str, float]], *, highlight: str) -> str:
    """All groups share one scale, which starts at zero."""
    scale = _BAR_WIDTH / max(value for group in groups.values() for value in group.values())
    y = _ROW_HEIGHT
    shapes = [f'<text x="12" y="{y}" font-weight="bold">{escape(title)}</text>']
    for heading, group in groups.items():
        y += _ROW_HEIGHT + 8
        shapes.append(f'<text x="12" y="{y}" fill="#555">{escape(heading)}</text>')
        for label, value in group.items():
            y += _ROW_HEIGHT
            width, colour = round(value * scale), "#1f6feb" if label == highlight else "#9aa4af"
            shapes += [
                f'<text x="{_LABEL_WIDTH - 8}" y="{y}" text-anchor="end">{escape(label)}</text>',
                f'<rect x="{_LABEL_WIDTH}" y="{y - 13}" width="{width}" height="17" fill="{colour}"/>',
                f'<text x="{_LABEL_WIDTH + width + 6}" y="{y}">{value:,.0f}</text>',
            ]
    size = f'width="{_WIDTH}" height="{y + 18}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    return "\n".join([opening, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
