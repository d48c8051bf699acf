"""Rewrites the tables of docs/performance.md, and the README's chart, from the last run."""

import re

import matplotlib.pyplot as plt
from results import ROOT, duration, kept

#: The chart's label for each of its workloads.
CHART = {
    "evaluate 1,000 uniform knots": "Evaluate, uniform knots",
    "evaluate 1,000 random knots": "Evaluate, random knots",
    "evaluate sorted points": "Evaluate, sorted points",
    "evaluate one float": "Evaluate one float",
    "in @njit, one point a call, random knots": "One point in @njit",
    "exported, one point a call, random knots": "One point in exported C",
    "table 128^2, uniform": "2-D table, uniform",
    "table 48^3, uniform": "3-D table, uniform",
    "table 48^3, uneven": "3-D table, uneven",
    "design matrix, shuffled": "Design matrix, shuffled",
    "interpolate 10^6, evaluate 100": "Interpolate",
    "least squares, 10^6 rows, 200 knots": "Least squares",
    "additive, 10^5 rows, 4 terms of 20, REML": "Additive model",
    "spline features, sparse": "Spline features",
    "Bayesian regression, 50,000 x 200": "Bayesian regression",
    "Gaussian process, 1,500 x 3": "Gaussian process",
}


def figure(ratio):
    return f"{ratio:.0f}" if ratio >= 9.95 else f"{ratio:.1f}" if ratio >= 1 else f"{ratio:.2f}"


def table(heads, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in [heads, ["---"] * len(heads), *rows])


def races(names, c, numba):
    heads = ["Work", "Fastest peer", "Our time", "Ratio, C", "Ratio, numba"]
    rows = [
        [
            name.removeprefix("sweep: "),
            c[name]["peer"],
            duration(c[name]["ours"]),
            figure(c[name]["ratio"]),
            figure(numba[name]["ratio"]),
        ]
        for name in names
    ]
    return table(heads, rows)


def sections(c, numba, startup, scaling):
    behind = sorted((name for name in c if c[name]["ratio"] < 1), key=lambda name: c[name]["ratio"])
    first, floor = startup["first value"], scaling["floor"]
    slowest = sorted(startup["features"].items(), key=lambda item: -item[1]["cold"])
    growth = [
        [name, f"{job['size']:,}", *(f"{job[key]:.1f}" for key in ("time", "threads"))]
        + [f"{size:.0f}" for size in job["bytes"]]
        for name, job in scaling["jobs"].items()
    ]
    return {
        "main": races([name for name in c if c[name]["target"] > 1], c, numba),
        "floor": f"Evaluating 10^6 points takes {floor['uniform']:.1f} times as long as copying "
        f"them on uniform knots,\nand {floor['random']:.1f} times as long on random ones.",
        "behind": f"A peer is faster in {len(behind)} of the {len(c)} workloads. The ten worst:\n\n"
        + races(behind[:10], c, numba),
        "startup": f"A new process imports the library and evaluates a spline in "
        f"{first['warm']:.2f} s, against SciPy's {first['scipy']:.2f} s.\nWith nothing cached it "
        f"takes {first['cold']:.1f} s. Of {len(slowest)} features, these compile longest:\n\n"
        + table(
            ["First call", "Nothing cached", "In a later process"],
            [[name, f"{t['cold']:.1f} s", f"{t['warm']:.1f} s"] for name, t in slowest[:6]],
        ),
        "growth": table(
            ["Work", "n", "Time, 10n over n", "Gain from 2 threads", "Bytes an item, n", "10n"],
            growth,
        ),
    }


def draw(c, path):
    rows = [c[name] for name in CHART]
    plt.rcParams.update({"svg.hashsalt": "fastbspline", "svg.fonttype": "none", "font.size": 10})
    chart, ax = plt.subplots(figsize=(7.5, 5), layout="constrained")
    bars = ax.barh(list(CHART.values()), [row["ratio"] for row in rows], color="#2a6f97")
    labels = [f"{figure(row['ratio'])}\N{MULTIPLICATION SIGN} {row['peer']}" for row in rows]
    ax.bar_label(bars, labels, padding=4, fontsize=9)
    ax.axvline(1, color="0.75", linewidth=1)
    ax.margins(x=0.3, y=0.01)
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel("The fastest peer's time over ours, on one thread")
    chart.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    results = [kept(name) for name in ("c", "numba", "startup", "scaling")]
    page = ROOT / "docs" / "performance.md"
    text = page.read_text()
    for name, body in sections(*results).items():
        place = re.search(rf"<!-- {name} -->\n(.*?)<!-- end -->", text, re.DOTALL)
        text = f"{text[: place.start(1)]}\n{body}\n\n{text[place.end(1) :]}"
    page.write_text(text)
    draw(results[0], ROOT / "docs" / "ratios.svg")
