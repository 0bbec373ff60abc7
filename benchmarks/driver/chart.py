"""Draws each library's time over the hand-written time as an SVG dot chart on a logarithmic axis."""

from html import escape
from math import ceil, floor, log10
from statistics import geometric_mean

import tables

WIDTH, LEFT, RIGHT, TOP, ROW_HEIGHT = 860, 150, 830, 92, 22
# A shape each as well as a colour, so that the chart reads without colour.
MARKS = {
    "pullback": ("#d55e00", "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0"),
    "Stan Math": ("#0072b2", "M-4-4h8v8h-8z"),
    "CppAD": ("#009e73", "M0-5l5 9h-10z"),
    "Ceres jets": ("#cc79a7", "M0-6l5 6l-5 6l-5-6z"),
    "JAX": ("#56b4e9", "M0 5l5-9h-10z"),
    "TensorFlow": ("#666666", "M-5-1.5h3.5v-3.5h3v3.5h3.5v3h-3.5v3.5h-3v-3.5h-3.5z"),
    "ADOL-C": ("#e69f00", "M-5 0l9-5v10z"),
    "Sacado": ("#000000", "M5 0l-9-5v10z"),
}


def text(x, y, words, style=""):
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" {style}>{escape(words)}</text>'


def mark(library, x, y):
    colour, outline = MARKS[library]
    return f'<path transform="translate({x:.1f} {y})" d="{outline}" fill="{colour}" stroke="white" stroke-width=".7"/>'


def ratios(rows, peer_times):
    """Maps each line's label to the ratios of the libraries on it."""
    ours, lines = tables.by_name(rows, "workload"), {}
    for names, label in (tables.WORKLOADS, "Geometric mean"), (tables.TAPE_WORKLOADS, "Geometric mean, tapes"):
        group = {}
        for name in filter(ours.__contains__, names):
            times = {peer: times[name] for peer, times in peer_times.items() if name in times}
            times["pullback"] = ours[name]["time"]
            group[name] = {library: time / ours[name]["reference"] for library, time in times.items()}
        lines |= group
        if group:
            ran = {library: [line[library] for line in group.values() if library in line] for library in reversed(MARKS)}
            lines[label] = {library: geometric_mean(values) for library, values in ran.items() if values}
    return lines


def draw(rows, peer_times, machine):
    lines = ratios(rows, peer_times)
    logs = [log10(value) for line in lines.values() for value in line.values()]
    low, high = min(*logs, 0) - 0.15, max(*logs, 0) + 0.15
    bottom = TOP + ROW_HEIGHT * len(lines)

    def x_of(value):
        return LEFT + (RIGHT - LEFT) * (log10(value) - low) / (high - low)

    parts = [text(16, 22, "Time for a value and its gradient, over hand-written code (left is faster)", 'font-size="16"')]
    for i, library in enumerate(library for library in MARKS if library == "pullback" or library in peer_times):
        parts += [mark(library, 22 + 102 * i, 52), text(34 + 102 * i, 52, library)]
    for power in range(ceil(low), floor(high) + 1):
        x, colour = x_of(10**power), "#dddddd" if power else "#222222"
        parts.append(f'<path d="M{x:.1f} {TOP - 6}V{bottom}" stroke="{colour}"/>')
        parts.append(text(x, TOP - 16, f"{10**power:,}×" if power else "by hand", 'text-anchor="middle"'))
    for i, (label, line) in enumerate(lines.items()):
        y, is_mean = TOP + ROW_HEIGHT * i + ROW_HEIGHT // 2, label.startswith("Geometric")
        band = f'stroke-width="{ROW_HEIGHT if is_mean else 1}"'
        parts.append(f'<path d="M{LEFT} {y}H{RIGHT}" stroke="black" stroke-opacity=".07" {band}/>')
        parts.append(text(LEFT - 8, y, label, f'text-anchor="end" font-size="{11 if is_mean else 12}"'))
        parts += [mark(library, x_of(value), y) for library, value in line.items()]
    for i, note in enumerate(["One thread. A library's mean is over the workloads that it runs.", machine]):
        parts.append(text(16, bottom + 18 + 15 * i, note, 'font-size="11" fill="#666666"'))
    size = f'width="{WIDTH}" height="{bottom + 50}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {bottom + 50}"'
    head += f' font-family="sans-serif" font-size="12" fill="#222222">\n<rect {size} fill="white"/>'
    return "\n".join([head, *parts, "</svg>\n"])
