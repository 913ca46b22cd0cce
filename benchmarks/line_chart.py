"""Equity curves as a small SVG, which a README can show on a light or a dark page."""

import numpy as np

from remem.times import DAY

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 820, 340, 52, 140, 40, 28
COLOURS = ("#2f6fde", "#15955f", "#d98a1f", "#8b93a1")
GREY, LABEL_HEIGHT, GRID_STEP = "#7d8590", 15, 0.5


def line_chart(title, curves):
    times = next(iter(curves.values())).times
    days = np.flatnonzero(times % DAY == 0)
    returns = {name: np.interp(times[days], curve.times, curve.equity) - 1 for name, curve in curves.items()}
    low, high = np.min([*returns.values()]), np.max([*returns.values()])

    def x_of(time):
        return np.interp(time, times[[0, -1]], (LEFT, WIDTH - RIGHT)).round(1)

    def y_of(value):
        return np.interp(value, (low, high), (HEIGHT - BOTTOM, TOP)).round(1)

    shapes = [_text(LEFT, 20, title, GREY, size=15)]
    for level in np.arange(np.ceil(low / GRID_STEP), high / GRID_STEP) * GRID_STEP:
        shapes.append(f'<path d="M{LEFT} {y_of(level)}H{WIDTH - RIGHT}" stroke="{GREY}" opacity=".3"/>')
        shapes.append(_text(LEFT - 6, y_of(level) + 4, f"{level:+.0%}", GREY, "end"))
    for year in np.unique(times.astype("datetime64[ms]").astype("datetime64[Y]")):
        shapes.append(_text(x_of(year.astype("datetime64[ms]").astype(int)), HEIGHT - 8, year, GREY))
    label_y, colours = 0, dict(zip(returns, COLOURS, strict=True))
    for name, values in reversed(returns.items()):
        points = " ".join(f"{x},{y}" for x, y in zip(x_of(times[days]), y_of(values), strict=True))
        shapes.append(
            f'<polyline points="{points}" fill="none" stroke="{colours[name]}" stroke-width="1.4"/>'
        )
    for name in sorted(returns, key=lambda name: -returns[name][-1]):
        label_y = max(y_of(returns[name][-1]) + 4, label_y + LABEL_HEIGHT)
        shapes.append(_text(WIDTH - RIGHT + 8, label_y, f"{name} {returns[name][-1]:+.0%}", colours[name]))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" font-family="sans-serif">'
    )
    return "\n".join([opening, *shapes, "</svg>\n"])


def _text(x, y, words, colour, anchor="start", size=13):
    return f'<text x="{x}" y="{y}" fill="{colour}" font-size="{size}" text-anchor="{anchor}">{words}</text>'
