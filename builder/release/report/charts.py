"""The report's SVG charts. They are laid out for a phone's width, and take their colours from report.css."""

import xml.etree.ElementTree as ET
from collections.abc import Mapping
from typing import Any

import leather
import numpy as np
from markupsafe import Markup
from numpy.typing import NDArray

_CHART_WIDTH = 360
_THRESHOLD_STYLE = {"name": "threshold", "stroke_color": "var(--foreground)", "stroke_dasharray": "4 3"}


def render_histogram(column: str, scores: NDArray[np.float32], threshold: float | None) -> Markup:
    bin_count = int(np.clip(len(scores) ** 0.5, 10, 40))
    counts, bin_edges = np.histogram(scores.astype(float), bin_count)
    max_count = int(counts.max())
    # The bars are drawn as one step line, which has two points on each bin edge.
    x_values = bin_edges.repeat(2).tolist()
    y_values = [0, *counts.repeat(2).tolist(), 0]
    outline = list(zip(x_values, y_values, strict=True))
    chart = _create_chart(column, "pairs")
    chart.add_y_scale(0, max(max_count, 4))
    chart.add_line(outline, name="cleaned", stroke_color="var(--kept)", width=1)
    if threshold is not None:
        chart.add_line([(threshold, 0), (threshold, max_count)], **_THRESHOLD_STYLE)
    return _render_svg(chart, f"Pairs by {column}", height=230)


def render_margin_scatter(
    margins: Mapping[str, NDArray[np.float32]], is_kept: NDArray[np.bool_], thresholds: Mapping[str, float]
) -> Markup:
    """Plot the two `margins` against each other, and outline the region that the filter drops."""
    x_column, y_column = margins
    points = np.column_stack([margins[x_column], margins[y_column]])
    radius = 3 if len(points) < 300 else 1.7
    chart = _create_chart(x_column, y_column)
    for series, mask in (("kept", is_kept), ("dropped", ~is_kept)):
        if mask.any():
            chart.add_dots(points[mask].tolist(), name=series, fill_color=f"var(--{series})", radius=radius)
    right = thresholds[x_column]
    top = thresholds[y_column]
    # The padding also keeps the axis ranges non-empty if there is only one pair.
    left, bottom = (np.minimum(points.min(axis=0), (right, top)) - 0.02).tolist()
    dropped_region = [(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    chart.add_line(dropped_region, **_THRESHOLD_STYLE)
    return _render_svg(chart, f"{x_column} against {y_column}", height=320)


def _create_chart(x_label: str, y_label: str) -> Any:
    chart = leather.Chart()
    chart.add_x_axis(name=x_label, tick_formatter=_format_tick)
    chart.add_y_axis(name=y_label, tick_formatter=_format_tick)
    return chart


def _format_tick(value: float, *_: object) -> str:
    return f"{float(value):,g}"


def _render_svg(chart: Any, aria_label: str, height: int) -> Markup:
    attributes = {"viewBox": f"0 0 {_CHART_WIDTH} {height}", "role": "img", "aria-label": aria_label}
    svg = ET.Element("svg", attributes)
    svg.append(chart.to_svg_group(_CHART_WIDTH, height))
    return Markup(ET.tostring(svg, encoding="unicode"))
