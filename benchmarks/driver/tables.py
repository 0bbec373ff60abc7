"""Turns timed rows into Markdown tables. A target that is missed says so; it does not fail the run."""

from statistics import geometric_mean, median

WORKLOADS = "rosenbrock2 reproject lse normal_lpdf logistic mlp det4 solve4 solve128".split()
WORKLOADS += "segment sparse_mul spmm partition recurrence".split()
TAPE_WORKLOADS = ["tape_rosenbrock", "tape_recurrence", "tape_pde"]
SOLVER_TARGETS = {"lotka_volterra": 0.33}  # Our time over Stan Math's.
# Where passes and kernels of our own should beat the hand-written code outright.
HEADLINE, HEADLINE_TARGET = ["lse", "logistic", "mlp", "solve128", "recurrence"], 0.8
TENFOLD_DRIFT = 1.2


def markdown(header, rows):
    if not rows:
        return ""
    widths = [max(3, *map(len, column)) for column in zip(header, *rows)]
    rule = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]

    def line(cells):
        padded = [cells[0].ljust(widths[0])] + [cell.rjust(width) for cell, width in zip(cells[1:], widths[1:])]
        return "| " + " | ".join(padded) + " |\n"

    return "".join(map(line, [header, rule, *rows])) + "\n"


def duration(nanoseconds):
    for unit in "ns", "us", "ms":
        if nanoseconds < 999.5:
            return f"{nanoseconds:.3g} {unit}"
        nanoseconds /= 1000
    return f"{nanoseconds:.3g} s"


def verdict(ratio, target):
    return f"{'' if ratio <= target else 'MISSED '}{target:.3g}" if target else ""


def ratio(row):
    return row["time"] / row["reference"]


def by_name(rows, kind):
    order = {name: i for i, name in enumerate(WORKLOADS + TAPE_WORKLOADS)}
    chosen = sorted((row for row in rows if row["kind"] == kind), key=lambda row: order.get(row["name"], len(order)))
    return {row["name"]: row for row in chosen}


def cells(row, target):
    times = [duration(row["time"]), duration(row["reference"])]
    workspace = f"{row['bytes']:,}" if row["bytes"] else ""
    return [row["name"], *times, f"{ratio(row):.2f}", verdict(ratio(row), target), workspace]


def against_twins(rows):
    plain = by_name(rows, "workload")
    columns = ["Ratio", "At most", "Workspace bytes"]
    main = [cells(row, row["target"]) for row in plain.values()]
    for label, names, target in ("all 14", WORKLOADS, 0), (", ".join(HEADLINE), HEADLINE, HEADLINE_TARGET):
        if set(names) <= set(plain):
            mean = geometric_mean(ratio(plain[name]) for name in names)
            main.append([f"Geometric mean of {label}", "", "", f"{mean:.2f}", verdict(mean, target), ""])
    tenfold = [
        cells(row, TENFOLD_DRIFT * ratio(plain[name])) for name, row in by_name(rows, "tenfold").items() if name in plain
    ]
    comparisons = [cells(row, row["target"]) for row in by_name(rows, "comparison").values()]
    return (
        markdown(["Workload", "pullback", "By hand", *columns], main)
        + markdown(["At ten times the size", "pullback", "By hand", *columns], tenfold)
        + markdown(["Comparison", "First", "Second", *columns], comparisons)
    )


def peer_table(title, names, ours, peer_times, all_peers, mean_target):
    """Times, and how many times faster pullback is. Each mean is over the workloads that both sides ran."""
    fastest = {name: min(ran) for name in names if (ran := [times[name] for times in peer_times.values() if name in times])}
    if not fastest:
        return ""

    def time_of(times, name):
        return "absent" if times is None else duration(times[name]) if name in times else "-"

    def speed_up(times, chosen, target=0):
        factors = [times[name] / ours[name] for name in chosen if name in ours and name in (times or {})]
        if not factors:
            return ""
        mean = geometric_mean(factors)
        count = f" ({len(factors)})" if len(chosen) > 1 else ""
        return f"{'MISSED ' if mean < target else ''}{mean:.2f}x{count}"

    columns = [peer_times.get(peer) for peer in all_peers]
    rows = [[name, *(time_of(times, name) for times in [ours, *columns]), speed_up(fastest, [name], 1)] for name in fastest]
    if len(fastest) > 1:
        means = [speed_up(times, fastest) for times in columns] + [speed_up(fastest, fastest, mean_target)]
        rows.append(["Speed-up, geometric mean (count)", "", *means])
    return markdown([title, "pullback", *all_peers, f"Over the fastest (mean at least {mean_target}x)"], rows)


def against_peers(rows, peer_times, all_peers):
    ours = {name: row["time"] for name, row in by_name(rows, "workload").items()}
    stan = peer_times.get("Stan Math", {})
    solvers = [
        cells(row | {"reference": stan[name]}, SOLVER_TARGETS[name])[:-1]
        for name, row in by_name(rows, "solver").items()
        if name in stan
    ]
    return (
        peer_table("Workload", WORKLOADS, ours, peer_times, all_peers[:5], 3)
        + peer_table("Scalar loop", TAPE_WORKLOADS, ours, peer_times, all_peers[:2] + all_peers[5:], 1.5)
        + markdown(["Solver", "pullback", "Stan Math", "Ratio", "At most"], solvers)
    )


def medians(rows: list[dict], peer_times: dict[str, dict[str, float]]) -> str:
    """The headline figures: each takes every row that has such a reference, at its usual size."""
    by_hand = [ratio(row) for row in by_name(rows, "workload").values()]
    ours = {name: row["time"] for name, row in (by_name(rows, "workload") | by_name(rows, "solver")).items()}
    fastest = {name: min(ran) for name in ours if (ran := [times[name] for times in peer_times.values() if name in times])}
    speed_ups = [fastest[name] / ours[name] for name in fastest]
    for name, row in by_name(rows, "comparison").items():
        if name.endswith("over hand-written") and "tenfold" not in name:
            by_hand.append(ratio(row))
        elif name.endswith(("over jets", "over CasADi's C")) and peer_times:
            speed_ups.append(1 / ratio(row))
    lines = [
        [label, str(len(values)), *(f"{figure(values):.2f}" for figure in (median, min, max))]
        for label, values in (("Time over hand-written", by_hand), ("Speed-up over the fastest peer", speed_ups))
        if len(values) > 1
    ]
    return markdown(["All workloads", "Count", "Median", "Least", "Most"], lines)
